#include "saver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <tenure/io/entity.hpp>

#include "tables.hpp"

namespace trainer {

Saver::Saver(std::filesystem::path out, StoredSettings settings, std::optional<Encoding> encoding)
    : out_(std::move(out)), settings_(std::move(settings)), encoding_(std::move(encoding)) {}

bool Saver::is_due() const { return Clock::now() - last_save_ >= std::chrono::seconds(2); }

void Saver::require_finite(const tenure::Checkpoint& checkpoint) const {
  for (const auto& [name, parameter] : checkpoint.model.weights()) {
    if (!std::ranges::all_of(parameter.to_floats(), [](float x) { return std::isfinite(x); })) {
      fail_diverged(name + " is not finite");
    }
  }
}

void Saver::save(tenure::Checkpoint checkpoint) {
  require_finite(checkpoint);
  checkpoint.settings = settings_;
  if (encoding_) add_scalings(checkpoint, *encoding_);
  save_checkpoint(checkpoint, out_);
  saved_epochs_ = checkpoint.position.epoch;
  last_save_ = Clock::now();
}

std::string Saver::what_was_saved() const {
  if (!saved_epochs_) return "Nothing was saved";
  return fmt::format("{} is as it was after epoch {}", out_.string(), *saved_epochs_);
}

void Saver::fail_diverged(const std::string& sign) const {
  throw tenure::Error(fmt::format(
      "training diverged: {}. {}; try a smaller --lr, or scale the data", sign, what_was_saved()));
}

}  // namespace trainer
