// The CPU back end's memory. This is the one file of the module that calls the operating system.
#include <cstdlib>
#include <fstream>
#include <limits>

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/internal/round_up.hpp>

#include "stream_cpu.hpp"

namespace tenure::detail {
namespace {

class CpuAddressRange final : public AddressRange {
 public:
  /// A GPU's, so that pools behave alike on both back ends.
  static constexpr std::size_t kPageBytes = std::size_t{2} << 20;

  explicit CpuAddressRange(std::size_t bytes) noexcept {
    void* data = ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data != MAP_FAILED) addresses_ = {static_cast<std::byte*>(data), bytes};
  }
  ~CpuAddressRange() override {
    if (!addresses_.empty()) ::munmap(addresses_.data(), addresses_.size());
  }

  [[nodiscard]] std::span<std::byte> addresses() const noexcept override { return addresses_; }
  [[nodiscard]] std::size_t page_bytes() const noexcept override { return kPageBytes; }

  [[nodiscard]] bool map(std::span<std::byte> pages) override {
    return ::mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) == 0;
  }
  // Pages take memory only once they are touched. So new ones can stand in for the old, provided
  // that those are dropped in stream order, before any work on the new ones.
  [[nodiscard]] bool remap(std::span<std::byte> from, std::byte* to) override {
    return map({to, from.size()});
  }
  void discard(std::span<std::byte> pages, BackendStream& stream) noexcept override {
    ignoring_errors(
        [&] { stream.call([pages] { ::madvise(pages.data(), pages.size(), MADV_DONTNEED); }); });
  }
  void unmap(std::span<std::byte> pages) noexcept override {
    // New, inaccessible pages take the place of the old ones.
    std::ignore = ::mmap(pages.data(), pages.size(), PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  }

 private:
  std::span<std::byte> addresses_;
};

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::string name(Device /*device*/) const override {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
      const std::size_t colon = line.find(": ");
      if (line.starts_with("model name") && colon != std::string::npos) {
        return line.substr(colon + 2);
      }
    }
    return "CPU";
  }

  [[nodiscard]] std::unique_ptr<BackendStream> make_stream(Device /*device*/,
                                                           int /*priority*/) const override {
    return make_cpu_stream();
  }
  [[nodiscard]] ForeignStream identify_stream(Device device, CUstream_st* native) const override {
    return {device, native};
  }
  [[nodiscard]] std::unique_ptr<BackendStream> borrow_stream(
      const ForeignStream& stream) const override {
    fail("Stream::borrow", "a CUDA stream cannot be on the ", stream.device);
  }

  [[nodiscard]] std::byte* allocate(Device device, MemoryType /*type*/, std::size_t bytes,
                                    std::size_t alignment) const override {
    // Linux grants more than it has, and kills the process that then touches it.
    constexpr std::size_t kWorthAsking = std::size_t{64} << 20;
    if (bytes >= kWorthAsking && bytes > obtainable_memory(device)) return nullptr;
    void* data = nullptr;
    return ::posix_memalign(&data, alignment, bytes) == 0 ? static_cast<std::byte*>(data) : nullptr;
  }

  void release(Device /*device*/, MemoryType /*type*/, std::byte* data) const noexcept override {
    std::free(data);
  }

  void make_current(Device /*device*/) const override {}

  [[nodiscard]] std::size_t capacity(Device /*device*/) const override {
    return static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  }
  [[nodiscard]] std::size_t free_memory(Device device) const override {
    // Unlike the count of free pages, MemAvailable includes the caches that the kernel would drop.
    std::ifstream info("/proc/meminfo");
    std::size_t kibibytes = 0;
    for (std::string name; info >> name && name != "MemAvailable:";) {
      info.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
    return info >> kibibytes ? kibibytes << 10 : capacity(device);
  }
  [[nodiscard]] std::size_t obtainable_memory(Device device) const override {
    struct sysinfo system{};
    ::sysinfo(&system);
    return free_memory(device) + (system.freeswap * system.mem_unit);
  }

  [[nodiscard]] std::unique_ptr<AddressRange> reserve_addresses(Device /*device*/,
                                                                std::size_t bytes) const override {
    auto range = std::make_unique<CpuAddressRange>(round_up(bytes, CpuAddressRange::kPageBytes));
    if (range->addresses().empty()) return nullptr;
    return range;
  }

  [[nodiscard]] std::optional<MemoryType> type_of(Device /*device*/,
                                                  const std::byte* /*data*/) const override {
    return MemoryType::device;
  }

  void copy(Device /*device*/, const Transfer& transfer) const override { transfer.run_on_host(); }

  void fill(Device /*device*/, std::span<std::byte> to,
            std::span<const std::byte> element) const override {
    fill_bytes(to, element);
  }
};

constexpr CpuBackend kCpuBackend;

}  // namespace

const Backend& cpu_backend() noexcept { return kCpuBackend; }

}  // namespace tenure::detail
