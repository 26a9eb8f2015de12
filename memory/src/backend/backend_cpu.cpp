// The CPU back end's memory.
#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>
#include <tenure/internal/round_up.hpp>

#include "host.hpp"
#include "stream_cpu.hpp"

namespace tenure::detail {
namespace {

class CpuAddressRange final : public ShareableRange {
 public:
  /// A GPU's, so that pools behave alike on both back ends.
  static constexpr std::size_t kPageBytes = std::size_t{2} << 20;

  explicit CpuAddressRange(std::size_t bytes) noexcept : addresses_(host::reserve(bytes)) {}
  ~CpuAddressRange() override {
    if (!addresses_.empty()) host::unreserve(addresses_);
  }

  [[nodiscard]] std::span<std::byte> addresses() const noexcept override { return addresses_; }
  [[nodiscard]] std::size_t page_bytes() const noexcept override { return kPageBytes; }

  [[nodiscard]] bool map(std::span<std::byte> pages) override { return host::commit(pages); }
  // Pages take memory only once they are touched. So new ones can stand in for the old, provided
  // that those are dropped in stream order, before any work on the new ones.
  [[nodiscard]] bool remap(std::span<std::byte> from, std::byte* to) override {
    return map({to, from.size()});
  }
  void discard(std::span<std::byte> pages, BackendStream& stream) noexcept override {
    ignoring_errors([&] { stream.call([pages] { host::discard(pages); }); });
  }
  void unmap(std::span<std::byte> pages) noexcept override { host::decommit(pages); }

  [[nodiscard]] bool map_shareable(std::span<std::byte> pages) override {
    if (pages.size() > host::obtainable_bytes()) return false;
    shared_ = host::make_shared_memory(pages.size());
    return host::commit_shared(pages, shared_);
  }
  [[nodiscard]] host::Descriptor export_memory() override { return shared_.duplicate(); }
  [[nodiscard]] bool map_imported(std::span<std::byte> pages,
                                  const host::Descriptor& memory) override {
    return host::commit_shared(pages, memory);
  }

 private:
  std::span<std::byte> addresses_;
  host::Descriptor shared_;
};

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::string name(Device /*device*/) const override {
    return host::processor_name();
  }
  [[nodiscard]] std::string identity(Device device) const override { return device.id(); }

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
    return host::allocate(bytes, alignment);
  }

  void release(Device /*device*/, MemoryType /*type*/, std::byte* data) const noexcept override {
    host::release(data);
  }

  void make_current(Device /*device*/) const override {}
  void wait_for_device(Device /*device*/) const override { wait_for_cpu_streams(); }

  [[nodiscard]] std::size_t capacity(Device /*device*/) const override {
    return host::physical_bytes();
  }
  [[nodiscard]] std::size_t free_memory(Device /*device*/) const override {
    return host::available_bytes();
  }
  [[nodiscard]] std::size_t obtainable_memory(Device /*device*/) const override {
    return host::obtainable_bytes();
  }

  [[nodiscard]] std::unique_ptr<ShareableRange> reserve_addresses(
      Device /*device*/, std::size_t bytes, std::span<const int> /*peers*/) const override {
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
