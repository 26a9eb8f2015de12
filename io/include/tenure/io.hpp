// Model files and data files.
#pragma once

#include <tenure/io/data.hpp>
#include <tenure/io/entity.hpp>
#include <tenure/io/file.hpp>
#include <tenure/io/safetensors.hpp>
#include <tenure/nn.hpp>
