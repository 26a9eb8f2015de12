// Tensors, their views, element-wise operations and matmul.
// The rules on blocking and errors are at the top of <tenure/memory.hpp>.
#pragma once

#include <tenure/memory.hpp>
#include <tenure/tensor/communicator.hpp>
#include <tenure/tensor/dtype.hpp>
#include <tenure/tensor/half.hpp>
#include <tenure/tensor/index_check.hpp>
#include <tenure/tensor/matmul.hpp>
#include <tenure/tensor/operations.hpp>
#include <tenure/tensor/shape.hpp>
#include <tenure/tensor/tensor.hpp>
#include <tenure/tensor/view.hpp>
