// What the manual's examples use without making it. They are compiled, and never linked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <memory>
#include <span>

#ifdef __CUDACC__
#include <tenure/memory/launch.cuh>
#else
#include <tenure/io.hpp>
#endif

namespace examples {

using namespace tenure;

extern Device device;
extern MemoryPool pool;
extern Stream stream;
extern std::size_t count;
void read_samples(std::span<float> samples);
void library_call(float* values, std::size_t size, CUstream_st* native);

#ifdef __CUDACC__
extern dim3 grid;
extern dim3 block;
__global__ void kernel(float* values, std::size_t size);
__global__ void square(float* out, const float* in, std::size_t size);
#else
extern Tensor<float> logits, gradient, inputs, outputs, input_gradient, row_weights;
extern Tensor<std::int64_t> labels;
extern Tensor<float> ones, slopes, slope_gradient;
extern Tensor<BFloat16> hidden, weights, hidden_gradient, weight_gradient;
extern Tensor<float> log_probabilities, entropy, advantages, bonuses;
extern std::vector<float> params;
extern Model model;
extern SessionOptions options;
extern Session session;
extern Dataset data;

extern CUstream_st* my_stream;
extern BFloat16* my_logits;
extern const int* my_labels;
extern const float* my_inputs;
extern float *my_outputs, *my_result;
extern std::int64_t rows, classes, pitch;
void my_loss(const Tensor<float>& from, Tensor<float>& to);
#endif

}  // namespace examples
