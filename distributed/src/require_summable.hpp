#pragma once

#include <tenure/internal/fail.hpp>
#include <tenure/tensor/view.hpp>

namespace tenure::detail {

inline constexpr const char* kSum = "Communicator::sum";

inline void require_summable(const TensorIn& values) {
  if (!values.is_contiguous()) fail(kSum, "the view must be contiguous");
}

}  // namespace tenure::detail
