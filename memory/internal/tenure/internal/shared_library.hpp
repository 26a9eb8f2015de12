// Libraries that are loaded when first needed, and stay loaded.
#pragma once

#include <string>

#include <tenure/internal/api.hpp>
#include <tenure/internal/fail.hpp>

namespace tenure::detail {

class TENURE_INTERNAL_API SharedLibrary {
 public:
  /// Looks where the system does, and then in `folder`. Throws `Error` if it finds no such file.
  SharedLibrary(const char* operation, std::string file, const std::string& folder);

  /// Throws `Error` if there is no such function.
  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    void* address = address_of(name);
    if (address == nullptr) fail<Error>(operation_, file_, " is too old: it has no ", name);
    return reinterpret_cast<Function*>(address);
  }

 private:
  [[nodiscard]] void* address_of(const char* name) const noexcept;

  const char* operation_;
  std::string file_;
  void* handle_;
};

/// Declares `member`, which points to the function `name` of the member `library`.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define TENURE_LIBRARY_FUNCTION(member, name) \
  decltype(&(name)) member = library.find<decltype(name)>(#name)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace tenure::detail
