#include <array>
#include <chrono>
#include <iomanip>
#include <sstream>
#include <unordered_set>

#include "formats.hpp"

namespace tenure::detail {

std::string rmm_log(const std::vector<TraceEvent>& events) {
  using namespace std::chrono;
  constexpr std::array kActions{"allocate", "free", "allocate failure"};
  std::ostringstream out;
  out.exceptions(std::ios::badbit);
  out.imbue(std::locale::classic());
  out << "Thread,Time,Action,Pointer,Size,Stream\n" << std::setfill('0');
  std::unordered_set<std::uint64_t> live;
  for (const TraceEvent& event : events) {
    if (event.action == TraceAction::allocation) live.insert(event.address);
    if (event.action == TraceAction::drop && live.erase(event.address) == 0) continue;
    const hh_mm_ss time(microseconds(event.microseconds) % days(1));
    out << std::dec << event.thread << ',' << std::setw(2) << time.hours().count() << ':'
        << std::setw(2) << time.minutes().count() << ':' << std::setw(2) << time.seconds().count()
        << '.' << std::setw(6) << time.subseconds().count() << ','
        << kActions.at(static_cast<std::size_t>(event.action)) << ",0x" << std::hex
        << (event.action == TraceAction::refusal ? 0 : event.address) << ',' << std::dec
        << event.bytes << ",0x" << std::hex << event.stream_id << '\n';
  }
  return std::move(out).str();
}

}  // namespace tenure::detail
