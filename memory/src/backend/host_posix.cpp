#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <system_error>
#include <tuple>
#include <utility>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <tenure/internal/shared_library.hpp>

#include "host.hpp"

namespace tenure::detail {
namespace host {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::size_t physical_bytes() {
  return static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
}

std::size_t available_bytes() {
  std::ifstream info("/proc/meminfo");
  std::size_t kibibytes = 0;
  for (std::string name; info >> name && name != "MemAvailable:";) {
    info.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return info >> kibibytes ? kibibytes << 10 : physical_bytes();
}

std::size_t obtainable_bytes() {
  struct sysinfo system{};
  ::sysinfo(&system);
  return available_bytes() + (system.freeswap * system.mem_unit);
}

std::byte* allocate(std::size_t bytes, std::size_t alignment) noexcept {
  void* data = nullptr;
  return ::posix_memalign(&data, alignment, bytes) == 0 ? static_cast<std::byte*>(data) : nullptr;
}

void release(std::byte* data) noexcept { std::free(data); }

std::span<std::byte> reserve(std::size_t bytes) noexcept {
  void* data = ::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return {};
  return {static_cast<std::byte*>(data), bytes};
}

void unreserve(std::span<std::byte> addresses) noexcept {
  ::munmap(addresses.data(), addresses.size());
}

bool commit(std::span<std::byte> pages) noexcept {
  return ::mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE) == 0;
}

void discard(std::span<std::byte> pages) noexcept {
  ::madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

void decommit(std::span<std::byte> pages) noexcept {
  // New, inaccessible pages take the place of the old ones.
  std::ignore =
      ::mmap(pages.data(), pages.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

Descriptor Descriptor::duplicate() const {
  Descriptor copy(::fcntl(number_, F_DUPFD_CLOEXEC, 0));
  if (!copy) fail<Error>("share memory", std::generic_category().message(errno));
  return copy;
}

void Descriptor::close(int number) noexcept {
  if (number >= 0) ::close(number);
}

long process_id() noexcept { return ::getpid(); }

void require_sharing(const char* /*operation*/) {}

Descriptor make_shared_memory(std::size_t bytes) {
  Descriptor memory(::memfd_create("tenure", MFD_CLOEXEC));
  if (!memory || ::ftruncate(memory.number(), static_cast<off_t>(bytes)) != 0)
    fail<Error>("share memory", std::generic_category().message(errno));
  return memory;
}

bool commit_shared(std::span<std::byte> pages, const Descriptor& memory) noexcept {
  return ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                memory.number(), 0) != MAP_FAILED;
}

}  // namespace host

SharedLibrary::SharedLibrary(const char* operation, std::string file, const std::string& folder)
    : operation_(operation), file_(std::move(file)), handle_(::dlopen(file_.c_str(), RTLD_LAZY)) {
  if (handle_ != nullptr) return;
  const std::string cause = ::dlerror();
  handle_ = ::dlopen((folder + '/' + file_).c_str(), RTLD_LAZY);
  if (handle_ == nullptr) {
    fail<Error>(operation, "cannot load ", cause, "; it must be on LD_LIBRARY_PATH or in ", folder);
  }
}

void* SharedLibrary::address_of(const char* name) const noexcept { return ::dlsym(handle_, name); }

}  // namespace tenure::detail
