#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "formats.hpp"
#include "pickle.hpp"

namespace tenure::detail {
namespace {

class SnapshotWriter {
 public:
  explicit SnapshotWriter(Device device) : device_(static_cast<std::uint64_t>(device.index())) {}

  /// The blocks are in the order of their addresses.
  std::string write(std::span<const BlockInfo> blocks, std::span<const TraceEvent> events) && {
    out_.add_dict([&] {
      out_.add("segments");
      out_.add_list();
      add_segments(blocks);
      out_.add("device_traces");
      out_.add_list();
      for (std::uint64_t other = 0; other < device_; ++other) {
        out_.add_list();
        out_.append();
      }
      out_.add_list();
      for (const TraceEvent& event : events) add_event(event);
      out_.append();
    });
    return std::move(out_).finish();
  }

 private:
  static std::uint64_t address_of(const BlockInfo& block) {
    return reinterpret_cast<std::uintptr_t>(block.data);
  }

  /// A segment is a run of adjacent blocks that one stream holds.
  void add_segments(std::span<const BlockInfo> blocks) {
    while (!blocks.empty()) {
      const auto last =
          std::ranges::adjacent_find(blocks, [](const BlockInfo& low, const BlockInfo& high) {
            return low.data + low.bytes != high.data || low.stream_id != high.stream_id;
          });
      const auto end = last == blocks.end() ? last : last + 1;
      out_.append_dict([&] { add_segment({blocks.begin(), end}); });
      blocks = {end, blocks.end()};
    }
  }

  void add_segment(std::span<const BlockInfo> blocks) {
    std::array<std::uint64_t, 3> by_state{};
    std::uint64_t requested = 0;
    for (const BlockInfo& block : blocks) {
      by_state.at(static_cast<std::size_t>(block.state)) += block.bytes;
      if (block.state == BlockState::live) requested += block.requested_bytes;
    }
    const auto [idle, pending, live] = by_state;
    out_.item("device", device_);
    out_.item("address", address_of(blocks.front()));
    out_.item("total_size", idle + pending + live);
    out_.item("allocated_size", live);
    out_.item("active_size", pending + live);
    out_.item("requested_size", requested);
    out_.item("stream", blocks.front().stream_id);
    out_.item("segment_type", "large");
    out_.item("segment_pool_id", std::uint64_t{0});
    out_.add(std::uint64_t{0});
    out_.pair_up();
    add_frames({});
    out_.add("blocks");
    out_.add_list();
    for (const BlockInfo& block : blocks) out_.append_dict([&] { add_block(block); });
  }

  void add_block(const BlockInfo& block) {
    constexpr std::array kStates{"inactive", "active_pending_free", "active_allocated"};
    out_.item("address", address_of(block));
    out_.item("size", block.bytes);
    out_.item("requested_size", block.requested_bytes);
    out_.item("state", kStates.at(static_cast<std::size_t>(block.state)));
    add_frames(block.provenance);
  }

  void add_event(const TraceEvent& event) {
    const auto add = [&](const char* action, const char* address_key) {
      out_.append_dict([&] {
        out_.item("action", action);
        out_.item(address_key, event.address);
        out_.item("size", event.bytes);
        out_.item("stream", event.stream_id);
        out_.item("time_us", static_cast<std::uint64_t>(event.microseconds));
        add_frames(event.provenance);
      });
    };
    if (event.action == TraceAction::allocation) {
      add("alloc", "addr");
    } else if (event.action == TraceAction::refusal) {
      add("oom", "device_free");
    } else {
      add("free_requested", "addr");
      add("free_completed", "addr");
    }
  }

  /// The call site, and then the tags from the inside out, as a stack.
  void add_frames(const Provenance& provenance) {
    out_.add("frames");
    if (const auto known = stacks_.find(provenance); known != stacks_.end()) {
      out_.recall(known->second);
      return;
    }
    const auto add_frame = [this](std::string_view file, int line, std::string_view name) {
      out_.append_dict([&] {
        out_.item("filename", file);
        out_.item("line", static_cast<std::uint64_t>(std::max(line, 0)));
        out_.item("name", name);
      });
    };
    out_.add_list();
    if (provenance.site.line != 0)
      add_frame(provenance.site.file, provenance.site.line, "allocate");
    for (const Tag* tag = provenance.tag; tag != nullptr; tag = tag->outer)
      add_frame("tag", 0, tag->name);
    stacks_.emplace(provenance, out_.remember());
  }

  std::uint64_t device_;
  Pickle out_;
  std::map<Provenance, std::uint32_t> stacks_;
};

}  // namespace

std::string snapshot_pickle(Device device, std::vector<BlockInfo> blocks,
                            const std::vector<TraceEvent>& events) {
  std::ranges::sort(blocks, {}, &BlockInfo::data);
  return SnapshotWriter(device).write(blocks, events);
}

}  // namespace tenure::detail
