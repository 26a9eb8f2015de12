#pragma once

#include <string>

namespace trainer {

/// A line on stderr that is redrawn in place, and erased by the destructor. It is shown only on a
/// terminal, so logs stay clean.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// `done` is from 0 to 1. A loss that is NaN is not shown.
  void draw(double done, double loss) const;

 private:
  std::string label_;
  bool is_shown_;
};

}  // namespace trainer
