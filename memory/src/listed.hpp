#pragma once

#include <list>
#include <mutex>
#include <utility>
#include <vector>

namespace tenure::detail {

/// While it lives, keeps a value in the process's one list of that type. Thread-safe.
template <class T>
class Listed {
 public:
  explicit Listed(T value) {
    const std::scoped_lock lock(all().mutex);
    entry_ = all().list.insert(all().list.end(), std::move(value));
  }
  Listed(const Listed&) = delete;
  Listed& operator=(const Listed&) = delete;
  ~Listed() {
    const std::scoped_lock lock(all().mutex);
    all().list.erase(entry_);
  }

  [[nodiscard]] static std::vector<T> copy_of_all() {
    const std::scoped_lock lock(all().mutex);
    return {all().list.begin(), all().list.end()};
  }

 private:
  struct All {
    std::mutex mutex;
    std::list<T> list;
  };
  static All& all() {
    static auto* const listed = new All;  // Never destroyed: static objects use it during exit.
    return *listed;
  }

  typename std::list<T>::iterator entry_;
};

}  // namespace tenure::detail
