// Nothing is served here, as `host::require_sharing` refuses every export and import.
#include "channel.hpp"

namespace tenure::detail::channel {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the other definition keeps it.
std::shared_ptr<void> serve(const std::string& /*name*/,
                            std::function<Answer(const std::string&)> /*answer*/) {
  return nullptr;
}

std::optional<Answer> ask(const std::string& /*name*/, const std::string& /*question*/) {
  return std::nullopt;
}

}  // namespace tenure::detail::channel
