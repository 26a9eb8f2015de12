#include <tenure/internal/save_check.hpp>

#include "commands.hpp"
#include "output/messages.hpp"
#include "tables.hpp"
#include "training/stop_signal.hpp"

namespace trainer {
namespace {

using namespace tenure;

/// Prints the inputs' and outputs' meanings, which a plain file cannot store.
void note_columns(const Encoding& encoding, bool is_scaled_outside) {
  note("the plain model takes, {}: {}", is_scaled_outside ? "standardised" : "unstandardised",
       fmt::join(encoding.input_names(), ", "));
  const Column& target = encoding.target.value();
  note("it gives: {}{}",
       target.log_shift     ? fmt::format("log({} + {})", target.name, *target.log_shift)
       : target.is_number() ? target.name
                            : fmt::format("a score for each of {}", fmt::join(target.labels, ", ")),
       encoding.output_scaling ? ", standardised" : "");
}

/// Prints the maps that were left outside, as CSV.
void print_scalings(const Encoding& encoding) {
  const auto print = [](const char* side, const std::string& name, const Affine& map) {
    fmt::print("{},{},{},{},{}\n", side, csv_cell(name), map.center, map.factor, map.offset);
  };
  fmt::print("side,name,center,factor,offset\n");
  const std::vector<std::string> names = encoding.input_names();
  for (std::size_t input = 0; input < encoding.input_scaling.size(); ++input) {
    print("input", names[input], encoding.input_scaling[input]);
  }
  if (const auto& map = encoding.output_scaling)
    print("output", encoding.target.value().name, *map);
}

bool begins_with_scaling(const Model& model) {
  return std::holds_alternative<Scaling>(model.root.children.front());
}

Checkpoint load_whole(const ConvertFlags& flags) {
  return is_checkpoint(flags.in) ? load_checkpoint(flags.in) : Checkpoint{load_model(flags.in)};
}

/// Loads IN, and takes what it lacks from --like: the layers, the columns and the scalings.
Checkpoint load_like(const ConvertFlags& flags, const std::filesystem::path& like_file) {
  const Model like = load_model(like_file);
  std::optional<Encoding> encoding = Encoding::of(like, like_file);
  Model inner = like;
  if (encoding) take_scalings(inner, *encoding);
  const bool is_outside = flags.scaling == ScalingPlace::outside;

  Checkpoint whole;
  if (has_architecture(flags.in)) {
    whole = load_whole(flags);
    // --scaling says that any columns of its own are those that `encode` printed.
    const bool is_bare = flags.scaling && !begins_with_scaling(whole.model);
    if (whole.model.metadata.contains(Encoding::kKey) && !is_bare) return whole;
    whole.model.metadata.erase(Encoding::kKey);
  } else {
    whole.model = load_safetensors(flags.in, !flags.scaling ? like
                                             : is_outside   ? inner
                                                            : folded(like));
  }
  Model& model = whole.model;
  if (model.inputs() != like.inputs() || model.outputs() != like.outputs()) {
    fail(flags.in, "its layers turn {} inputs into {} outputs, but those of {} turn {} into {}",
         model.inputs(), model.outputs(), like_file.string(), like.inputs(), like.outputs());
  }
  model.metadata.insert(like.metadata.begin(), like.metadata.end());
  if (inner == like || begins_with_scaling(model)) return whole;
  if (!flags.scaling) {
    throw UsageError(fmt::format(
        "{} does not say whether it takes standardised inputs; pass --scaling outside if it was "
        "exported so, and otherwise --scaling folded",
        flags.in.string()));
  }
  if (is_outside) add_scalings(whole, encoding.value());
  return whole;
}

void require_usable(const ConvertFlags& flags) {
  if (flags.out.extension() != ".entity" && flags.out.extension() != ".safetensors") {
    throw UsageError("OUT must end in .entity or .safetensors, to say which kind it is to be");
  }
  std::error_code absent;
  if ((flags.plain || flags.model_only) &&
      std::filesystem::equivalent(flags.in, flags.out, absent)) {
    throw UsageError("OUT would overwrite IN with less than it holds; give it another name");
  }
  if (flags.scaling && !flags.plain && !flags.like) {
    throw UsageError("--scaling goes with --plain or --like");
  }
}

}  // namespace

void convert(const ConvertFlags& flags) {
  require_usable(flags);
  Checkpoint whole = flags.like ? load_like(flags, *flags.like) : load_whole(flags);
  Model& model = whole.model;
  auto encoding = flags.plain ? Encoding::of(model, flags.in) : std::nullopt;
  const bool leaves_scaling = flags.plain && flags.scaling == ScalingPlace::outside;
  if (leaves_scaling && !encoding) {
    fail(flags.in, "--scaling outside needs a model that was trained on a table");
  }
  if (leaves_scaling) {
    take_scalings(model, *encoding);
    // With the encoding but not the scalings, the file would give wrong answers unnoticed.
    model.metadata.erase(Encoding::kKey);
  }

  catch_stop_signals();
  const detail::SaveCheck stop_check([&] {
    if (stop_signal() == 0) return;
    throw Stopped(stop_signal(), fmt::format("stopped; {} is as it was", flags.out.string()));
  });
  if (flags.out.extension() == ".safetensors") {
    save_safetensors(flags.plain ? folded(model) : model, flags.out);
  } else if (!flags.plain && !flags.model_only && is_checkpoint(flags.in)) {
    save_checkpoint(whole, flags.out);
  } else {
    save_entity(model, flags.out, {.plain = flags.plain});
  }
  if (encoding) note_columns(*encoding, leaves_scaling);
  if (encoding && leaves_scaling) print_scalings(*encoding);
}

}  // namespace trainer
