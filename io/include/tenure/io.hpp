// Model files and data files.
//
// These calls use no device, and have finished with their file when they return. They throw
// `FileError` if it cannot be read or written. The other rules on errors are at the top of
// <tenure/memory.hpp>.
#pragma once

#include <tenure/io/data.hpp>
#include <tenure/io/entity.hpp>
#include <tenure/io/file.hpp>
#include <tenure/io/safetensors.hpp>
#include <tenure/io/tiny_cuda_nn.hpp>
#include <tenure/nn.hpp>
