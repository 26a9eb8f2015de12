// The learning curves, as SVG.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tenure/nn/session.hpp>

namespace trainer {

struct EpochMetrics {
  /// The epoch's number, from 1.
  std::int64_t epoch;
  double training_loss;
  std::optional<tenure::Evaluation> held_out;
};

struct Curves {
  std::string loss_name;
  /// The name of the held-out set, such as "validation".
  std::string held_out_name;
  std::vector<EpochMetrics> epochs;
  /// The epoch that was saved, which is marked if it is not the last.
  std::int64_t saved_epoch = 0;
};

std::string svg_of(const Curves& curves);

}  // namespace trainer
