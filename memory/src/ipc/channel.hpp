// How one process of a user asks another for a descriptor. channel_posix.cpp or channel_windows.cpp
// defines it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backend/host.hpp"

namespace tenure::detail::channel {

/// Neither a question nor an answer is empty, or longer than this.
inline constexpr std::size_t kMostBytes = 1024;

struct Answer {
  std::string text;
  host::Descriptor descriptor;
};

using Answerer = std::function<Answer(const std::string& question)>;

/// Answers questions on a thread of its own, until the result is dropped, which joins that.
[[nodiscard]] std::shared_ptr<void> serve(const std::string& name, const Answerer& answer);

/// Blocks. Nullopt if no process of this user serves that name, or it ends before it has answered.
[[nodiscard]] std::optional<Answer> ask(const std::string& name, const std::string& question);

}  // namespace tenure::detail::channel
