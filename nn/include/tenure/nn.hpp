// Dense networks: models on the host, and sessions that train and run them on a device.
// The rules on blocking and errors are at the top of <tenure/memory.hpp>.
#pragma once

#include <tenure/loss.hpp>
#include <tenure/nn/activation.hpp>
#include <tenure/nn/checkpoint.hpp>
#include <tenure/nn/communicator.hpp>
#include <tenure/nn/custom.hpp>
#include <tenure/nn/dataset.hpp>
#include <tenure/nn/device_function.hpp>
#include <tenure/nn/encodings.hpp>
#include <tenure/nn/layers.hpp>
#include <tenure/nn/model.hpp>
#include <tenure/nn/objectives.hpp>
#include <tenure/nn/optimizers.hpp>
#include <tenure/nn/parameter.hpp>
#include <tenure/nn/session.hpp>
#include <tenure/nn/session_options.hpp>
#include <tenure/nn/train_mode.hpp>
