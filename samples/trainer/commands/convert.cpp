#include <fmt/ranges.h>

#include "commands.hpp"
#include "output/messages.hpp"
#include "tables.hpp"

namespace trainer {
namespace {

/// Prints the inputs' and outputs' meanings, which a plain file cannot store.
void note_columns(const Encoding& encoding) {
  note("the plain model takes, unstandardised: {}", fmt::join(encoding.input_names(), ", "));
  const Column& target = encoding.target.value();
  note("it gives: {}", target.is_number()
                           ? target.name
                           : fmt::format("a score for each of {}", fmt::join(target.labels, ", ")));
}

}  // namespace

void convert(const ConvertFlags& flags) {
  using namespace tenure;
  const std::filesystem::path extension = flags.out.extension();
  if (extension != ".entity" && extension != ".safetensors") {
    throw UsageError("OUT must end in .entity or .safetensors, to say which kind it is to be");
  }
  std::error_code absent;
  if ((flags.plain || flags.model_only) &&
      std::filesystem::equivalent(flags.in, flags.out, absent)) {
    throw UsageError("OUT would overwrite IN with less than it holds; give it another name");
  }

  const Model model =
      flags.like ? load_safetensors(flags.in, load_model(*flags.like)) : load_model(flags.in);
  const auto encoding = flags.plain ? Encoding::of(model, flags.in) : std::nullopt;
  if (extension == ".safetensors") {
    save_safetensors(flags.plain ? folded(model) : model, flags.out);
  } else if (!flags.plain && !flags.model_only && is_checkpoint(flags.in)) {
    save_checkpoint(load_checkpoint(flags.in), flags.out);
  } else {
    save_entity(model, flags.out, {.plain = flags.plain});
  }
  if (encoding) note_columns(*encoding);
}

}  // namespace trainer
