// Intrusive reference counts. Unlike with `shared_ptr`, an object can be recycled, and a sole
// owner comes and goes with no atomic write.
#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

#include <tenure/api.hpp>
#include <tenure/version.hpp>

namespace tenure::detail {

class TENURE_API Counted {
 public:
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  [[nodiscard]] bool is_shared() const noexcept {
    return references_.load(std::memory_order_acquire) > 1;
  }

 protected:
  Counted() noexcept = default;
  ~Counted() = default;

 private:
  template <class T>
  friend class Ref;

  virtual void last_reference_dropped() noexcept = 0;

  std::atomic<std::size_t> references_ = 1;
};

/// A reference to a `Counted` object, whose type may be incomplete.
template <class T>
class Ref {
 public:
  Ref() noexcept = default;
  /// The first reference to a new or recycled object.
  explicit Ref(Counted* object) noexcept : object_(object) {
    object_->references_.store(1, std::memory_order_relaxed);
  }
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_ != nullptr) object_->references_.fetch_add(1, std::memory_order_relaxed);
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ == nullptr) return;
    if (!object_->is_shared() ||
        object_->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      object_->last_reference_dropped();
    }
  }

  explicit operator bool() const noexcept { return object_ != nullptr; }
  [[nodiscard]] const Counted* get() const noexcept { return object_; }
  T* operator->() const noexcept { return static_cast<T*>(object_); }
  T& operator*() const noexcept { return *operator->(); }
  friend bool operator==(const Ref&, const Ref&) noexcept = default;

 private:
  Counted* object_ = nullptr;
};

}  // namespace tenure::detail
