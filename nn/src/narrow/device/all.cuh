// All that the source of a narrow kernel may use, but for the objectives' own files.
#pragma once

#include "encodings/encoding.cuh"
#include "layers/dense.cuh"
#include "layers/dropout.cuh"
#include "layers/layer_norm.cuh"
#include "layers/parallel.cuh"
#include "layers/scaling.cuh"
#include "narrow/device/block.cuh"
#include "narrow/device/column_sums.cuh"
#include "narrow/device/loss.cuh"
#include "narrow/device/weight_gradient.cuh"
