// Ways to hold a stream back, so that a missing wait shows as wrong data.
#pragma once

#include <chrono>
#include <future>
#include <thread>

#include <tenure/memory.hpp>

namespace tenure::testing {

/// Later work on the stream starts long after the host has moved on.
inline void delay(const Stream& stream) {
  stream.enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
}

/// Later work on the stream waits until this is opened or dropped. It gives way by itself in the
/// end, so that a call that wrongly blocks fails `is_shut` and does not hang the test.
class Gate {
 public:
  explicit Gate(const Stream& stream) {
    stream.enqueue(
        [opened = opener_.get_future().share()] { opened.wait_for(std::chrono::seconds(10)); });
    passed_ = stream.record();
  }

  [[nodiscard]] bool is_shut() const { return !passed_.ready(); }
  void open() { opener_.set_value(); }

 private:
  std::promise<void> opener_;
  Event passed_;
};

}  // namespace tenure::testing
