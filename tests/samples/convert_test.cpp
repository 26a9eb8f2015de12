#include <tenure/io.hpp>

#include "support/models.hpp"
#include "workshop.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

struct Converter : Workshop {
  std::string text(const std::string& words) const {
    const Outcome outcome = tenure(words);
    BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0, words << ": " << outcome.err);
    return outcome.out;
  }
  [[nodiscard]] std::vector<double> outputs(const std::string& model) const {
    std::string numbers = text("predict " + model + " --data x.npy --raw");
    std::ranges::replace(numbers, '\n', ',');
    std::vector<double> all;
    for (const std::string& number : split(numbers, ',')) all.push_back(std::stod(number));
    return all;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(converting, Converter)

BOOST_AUTO_TEST_CASE(a_trained_model_answers_alike_in_every_form) {
  save_entity({Stack{{scaling(2), dense(2, 8), BatchNorm(8).then(Activation::relu), Dropout{0.1F},
                      dense(8, 3)}}},
              path() / "start");
  text("train --init start --data x.npy --labels labels.npy --out run");
  const std::vector<double> expected = outputs("run");

  text("convert run plain.entity --plain");
  BOOST_CHECK_EQUAL(load_entity(path() / "plain.entity").root.children.size(), 2);
  check_close(outputs("plain.entity"), expected);

  text("convert run export.safetensors");
  check_equal(outputs("export.safetensors"), expected);
  text("convert export.safetensors back.entity");
  BOOST_CHECK(load_entity(path() / "back.entity") == load_entity(path() / "run"));
  text("convert export.safetensors like.entity --like start");
  check_equal(outputs("like.entity"), expected);

  text("convert run copy.entity");
  BOOST_CHECK(read_file(path() / "copy.entity") == read_file(path() / "run"));
  check_contains(text("inspect run"), "probability 0.1\n");
  check_contains(text("inspect run --json"),
                 R"("checkpoint":{"epochs":10,"batches":0,"steps":30,)");
}

BOOST_AUTO_TEST_CASE(says_why_it_cannot) {
  save_entity({Stack{{dense(2, 3, Activation::relu), BatchNorm(3)}}}, path() / "model");
  fs::copy(fixture("safetensors/float32.safetensors"), path() / "torch");
  const auto check_fails = [&](const std::string& words, int exit_code, const char* cause) {
    const std::size_t files = file_count();
    const Outcome outcome = tenure("convert " + words);
    BOOST_CHECK_EQUAL(outcome.exit_code, exit_code);
    check_contains(outcome.err, cause);
    BOOST_CHECK_EQUAL(file_count(), files);
  };
  check_fails("model out.entity --plain", 1,
              "layer 1, a BatchNorm, cannot be left out: no linear Dense");
  fs::copy(path() / "model", path() / "model.entity");
  check_fails("model.entity ./model.entity --model-only", 2, "would overwrite IN");
  check_fails("model out.pt", 2, "must end in .entity or .safetensors");
  check_fails("torch out.entity", 1, "--like MODEL");
  check_fails("torch out.entity --like model", 1, "0.bias is [5] where [3] is wanted");
  check_fails("model out.entity --scaling outside", 2, "goes with --plain or --like");
}

BOOST_AUTO_TEST_SUITE_END()
