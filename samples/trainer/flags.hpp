// The commands' flags. The flags must outlive the parsing of the command line.
#pragma once

#include <CLI/CLI.hpp>

#include "commands/commands.hpp"

namespace trainer {

void add_flags(CLI::App& command, TrainFlags& flags);
void add_flags(CLI::App& command, EvalFlags& flags);
void add_flags(CLI::App& command, PredictFlags& flags);
void add_flags(CLI::App& command, EncodeFlags& flags);
void add_flags(CLI::App& command, InspectFlags& flags);
void add_flags(CLI::App& command, ConvertFlags& flags);

}  // namespace trainer
