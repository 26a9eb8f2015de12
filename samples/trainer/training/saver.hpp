#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "recipe.hpp"
#include "tables.hpp"

namespace trainer {

/// Writes a run's checkpoints to --out.
class Saver {
 public:
  /// Every checkpoint gets the settings, and the encoding's scalings as layers.
  Saver(std::filesystem::path out, StoredSettings settings, std::optional<Encoding> encoding);

  [[nodiscard]] const std::filesystem::path& out() const { return out_; }
  /// Whether two seconds have passed since the last save.
  [[nodiscard]] bool is_due() const;
  /// Throws, with nothing saved, if a weight is not finite.
  void save(tenure::Checkpoint checkpoint);
  void require_finite(const tenure::Checkpoint& checkpoint) const;

  [[nodiscard]] std::string what_was_saved() const;
  [[noreturn]] void fail_diverged(const std::string& sign) const;

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path out_;
  StoredSettings settings_;
  std::optional<Encoding> encoding_;
  Clock::time_point last_save_ = Clock::now();
  std::optional<std::int64_t> saved_epochs_;
};

}  // namespace trainer
