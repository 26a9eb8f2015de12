// Nothing is served here, as `host::require_sharing` refuses every export and import.
#include "channel.hpp"

namespace tenure::detail::channel {

std::shared_ptr<void> serve(const std::string& /*name*/, const Answerer& /*answer*/) {
  return nullptr;
}

std::optional<Answer> ask(const std::string& /*name*/, const std::string& /*question*/) {
  return std::nullopt;
}

}  // namespace tenure::detail::channel
