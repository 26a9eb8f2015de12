#pragma once

#include <functional>

#include <tenure/internal/api.hpp>

namespace tenure::detail {

/// While it lives, this thread's saves call `check` before each write and before they replace the
/// old file. If that throws, the save is given up and leaves nothing behind.
class TENURE_INTERNAL_API SaveCheck {
 public:
  explicit SaveCheck(std::function<void()> check);
  SaveCheck(const SaveCheck&) = delete;
  SaveCheck& operator=(const SaveCheck&) = delete;
  ~SaveCheck();

  /// Calls this thread's newest check, if it has one.
  static void run();

 private:
  std::function<void()> check_;
  const SaveCheck* outer_;
};

}  // namespace tenure::detail
