// Fused losses. Each has three forms: the loss, its gradient from an upstream one, and both in one
// pass. All of them queue one kernel and return, and the same input gives the same bits.
//
// Predictions, float targets and gradients are float32, with any strides. A gradient has the shape
// of the predictions; pass the predictions themselves to have it written in place.
#pragma once

#include <tenure/loss/cross_entropy.hpp>
#include <tenure/loss/elementwise.hpp>
#include <tenure/loss/workspace.hpp>
#include <tenure/tensor.hpp>
