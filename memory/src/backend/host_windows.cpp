#include <array>
#include <filesystem>
#include <system_error>
#include <utility>

#include <malloc.h>
#include <windows.h>

#include <tenure/internal/shared_library.hpp>

#include "host.hpp"

namespace tenure::detail {
namespace host {
namespace {

MEMORYSTATUSEX memory_status() {
  MEMORYSTATUSEX status{.dwLength = sizeof(status)};
  ::GlobalMemoryStatusEx(&status);
  return status;
}

}  // namespace

std::string processor_name() {
  std::array<char, 256> name{};
  DWORD size = name.size();
  const LSTATUS status =
      ::RegGetValueA(HKEY_LOCAL_MACHINE, R"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                     "ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(), &size);
  return status == ERROR_SUCCESS ? name.data() : "CPU";
}

std::size_t physical_bytes() { return memory_status().ullTotalPhys; }

std::size_t available_bytes() { return memory_status().ullAvailPhys; }

// Despite its name, this is all that may still be committed.
std::size_t obtainable_bytes() { return memory_status().ullAvailPageFile; }

std::byte* allocate(std::size_t bytes, std::size_t alignment) noexcept {
  return static_cast<std::byte*>(::_aligned_malloc(bytes, alignment));
}

void release(std::byte* data) noexcept { ::_aligned_free(data); }

std::span<std::byte> reserve(std::size_t bytes) noexcept {
  void* data = ::VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS);
  if (data == nullptr) return {};
  return {static_cast<std::byte*>(data), bytes};
}

void unreserve(std::span<std::byte> addresses) noexcept {
  ::VirtualFree(addresses.data(), 0, MEM_RELEASE);
}

bool commit(std::span<std::byte> pages) noexcept {
  return ::VirtualAlloc(pages.data(), pages.size(), MEM_COMMIT, PAGE_READWRITE) != nullptr;
}

void discard(std::span<std::byte> pages) noexcept {
  ::VirtualAlloc(pages.data(), pages.size(), MEM_RESET, PAGE_READWRITE);
}

void decommit(std::span<std::byte> pages) noexcept {
  ::VirtualFree(pages.data(), pages.size(), MEM_DECOMMIT);
}

long process_id() noexcept { return static_cast<long>(::GetCurrentProcessId()); }

void require_sharing(const char* operation) {
  fail(operation, "processes share memory only on Linux");
}

// So there are no descriptors.
Descriptor Descriptor::duplicate() const { return Descriptor(number_); }
void Descriptor::close(int /*number*/) noexcept {}
Descriptor make_shared_memory(std::size_t /*bytes*/) { return Descriptor(); }
bool commit_shared(std::span<std::byte> /*pages*/, const Descriptor& /*memory*/) noexcept {
  return false;
}

}  // namespace host

SharedLibrary::SharedLibrary(const char* operation, std::string file, const std::string& folder)
    : operation_(operation), file_(std::move(file)), handle_(::LoadLibraryA(file_.c_str())) {
  if (handle_ != nullptr) return;
  const std::string cause = std::system_category().message(static_cast<int>(::GetLastError()));
  std::filesystem::path whole = std::u8string(folder.begin(), folder.end());
  handle_ = ::LoadLibraryW((whole /= file_).make_preferred().c_str());
  if (handle_ == nullptr) {
    fail<Error>(operation, "cannot load ", file_, ": ", cause, "; it must be on PATH or in ",
                folder);
  }
}

void* SharedLibrary::address_of(const char* name) const noexcept {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(handle_), name));
}

}  // namespace tenure::detail
