#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <tenure/io.hpp>

#include "support/testing.hpp"
#include "workshop.hpp"

using namespace tenure;
using namespace tenure::testing;
using Json = nlohmann::json;

namespace {

/// The trainer on one device, where every run must succeed.
struct Trainer {
  [[nodiscard]] std::string text(const std::string& words) const {
    const Outcome outcome = shop.tenure(fmt::format("{} --device {}", words, device.id()));
    BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0, words << ": " << outcome.err);
    return outcome.out;
  }
  [[nodiscard]] Json json(const std::string& words) const {
    return Json::parse(text(words + " --json"));
  }

  Device device;
  Workshop shop;
};

/// Images of 2 by 2 pixels, in which the one bright pixel is the class.
void write_mnist_set(const Scratch& folder, const std::string& set, std::uint32_t count) {
  std::string pixels(std::size_t{count} * 4, '\x10');
  std::string labels;
  for (std::size_t i = 0; i < count; ++i) {
    pixels[(i * 4) + (i % 4)] = '\xF0';
    labels.push_back(static_cast<char>(i % 4));
  }
  folder.write(set + "-images-idx3-ubyte", idx_file(0x08, {count, 2, 2}, pixels));
  folder.write(set + "-labels-idx1-ubyte", idx_file(0x08, {count}, labels));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(trainer)

DEVICE_TEST(train_eval_and_predict_agree_on_a_classifier) {
  const Trainer run{device};
  const Json trained =
      run.json("train --data x.npy --labels labels.npy --out m --hidden 32 --lr 0.03 --epochs 50");
  BOOST_CHECK_EQUAL(trained.at("device"), device.id());
  BOOST_CHECK_EQUAL(trained.at("steps"), 150);
  BOOST_CHECK_GT(trained.at("accuracy"), 0.97);

  const Json evaluated = run.json("eval m --data x.npy --labels labels.npy");
  BOOST_CHECK_EQUAL(evaluated.at("accuracy"), trained.at("accuracy"));
  BOOST_CHECK_EQUAL(evaluated.at("loss"), trained.at("loss"));

  const std::vector<std::string> lines = split(run.text("predict m --data x.npy"), '\n');
  BOOST_REQUIRE_EQUAL(lines.size(), 301);
  BOOST_CHECK_EQUAL(lines.front(), "class,probability");
  double hits = 0;
  for (std::size_t row = 0; row < 300; ++row) {
    hits += std::stoi(lines[row + 1]) == run.shop.labels[row] ? 1 : 0;
  }
  check_close(hits / 300, trained.at("accuracy").get<double>());
}

DEVICE_TEST(float_targets_make_a_regression) {
  const Trainer run{device};
  const Json trained = run.json(
      "train --data x.npy --labels values.npy --out m --hidden none --optimizer sgd --lr 0.4 "
      "--epochs 40 --validation 0.2");
  BOOST_CHECK(!trained.contains("accuracy"));
  BOOST_CHECK_EQUAL(trained.at("data"), "validation");
  BOOST_CHECK_EQUAL(trained.at("rows"), 60);
  const Weights weights = load_entity(run.shop / "m").weights();
  check_close(weights.at("0.weight").to_floats(), {2, -1}, 1e-4);
  check_close(weights.at("0.bias").to_floats(), {0.5}, 1e-4);
}

DEVICE_TEST(a_folder_is_judged_by_its_test_set) {
  const Trainer run{device};
  write_mnist_set(run.shop, "train", 64);
  write_mnist_set(run.shop, "t10k", 12);
  const Json trained = run.json("train --data . --out m --lr 0.01 --loss bce --precision tf32");
  for (const Json& report : {trained, run.json("eval m --data .")}) {
    BOOST_CHECK_EQUAL(report.at("rows"), 12);
    BOOST_CHECK_EQUAL(report.at("objective"), "bce");
    BOOST_CHECK_EQUAL(report.at("accuracy"), 1);
  }
}

DEVICE_TEST(the_seed_fixes_the_file) {
  const Trainer run{device};
  const auto file_from = [&](const std::string& flags) {
    std::ignore = run.text("train --data x.npy --labels labels.npy --out m --epochs 2 " + flags);
    return read_file(run.shop / "m");
  };
  const std::string first = file_from("--seed 1");
  BOOST_CHECK(first == file_from("--seed 1"));
  BOOST_CHECK(first != file_from("--seed 2"));
  BOOST_CHECK(first != file_from("--seed 1 --no-shuffle"));
}

DEVICE_TEST(init_continues_a_welvet_model) {
  const Trainer run{device};
  fs::copy(fixture("welvet/ownership_2x2.entity"), run.shop / "m");
  run.shop.write("in.npy", npy_file("1, 2", std::vector{0.5F, 0.25F}));
  run.shop.write("zero.npy", npy_file("1, 2", std::vector{0.F, 0.F}));
  std::ignore = run.text(
      "train --init m --out m --data in.npy --labels zero.npy --optimizer sgd --lr 0.1 --epochs 5");
  const std::vector<std::string> outputs = split(run.text("predict m --data in.npy --raw"), ',');
  BOOST_REQUIRE_EQUAL(outputs.size(), 2);
  check_close(std::vector{std::stod(outputs[0]), std::stod(outputs[1])}, {0.085321546, 0.12798229},
              1e-7);
}

DEVICE_TEST(a_view_sets_the_batch_size) {
  const Trainer run{device};
  save_entity({Stack{{Dense::random(2, 6), View{{40, 3}}, Dense::random(3, 2), View{{20, 4}}}}},
              run.shop / "views");
  const std::string train =
      "train --init views --data x.npy --labels labels.npy --out m --epochs 2";
  BOOST_CHECK_EQUAL(run.json(train).at("steps"), 30);
  BOOST_CHECK_EQUAL(split(run.text("predict m --data x.npy --raw"), '\n').size(), 300);
  check_contains(run.shop.tenure(train + " --batch-size 10").err, "--batch-size must be 20");
  check_contains(run.shop.tenure(train + " --validation 0.1").err, "exactly 20 rows, which 30");
}

DEVICE_TEST(a_view_may_give_more_rows_than_it_gets) {
  const Trainer run{device};
  save_entity({Stack{{Dense::random(2, 6), View{{300, 3}}}}}, run.shop / "view");
  run.shop.write("half.npy", npy_file("150, 2", std::vector(run.shop.points.begin(),
                                                            run.shop.points.begin() + 300)));
  BOOST_CHECK_EQUAL(
      run.json("train --init view --data half.npy --labels labels.npy --out m").at("steps"), 10);
  BOOST_CHECK_EQUAL(split(run.text("predict m --data half.npy --raw"), '\n').size(), 300);
  check_contains(run.shop.tenure("eval m --data x.npy --labels labels.npy").err,
                 "turns 150 rows into 300");
}

BOOST_FIXTURE_TEST_CASE(inspect_lists_the_layers, Workshop) {
  save_entity(make_mlp({4, 3, 2}, {.activation = Activation::gelu}), path() / "m");
  check_contains(tenure("inspect m").out, "4 inputs, 2 outputs, 23 parameters");
  const Json layers = Json::parse(tenure("inspect m --json").out).at("layers");
  BOOST_CHECK_EQUAL(layers.size(), 2);
  BOOST_CHECK_EQUAL(layers.at(0).at("activation"), "GELU");
}

BOOST_FIXTURE_TEST_CASE(the_progress_bar_shows_on_a_terminal_alone, Workshop) {
  const std::string words = "train --data x.npy --labels labels.npy --out m --epochs 1";
  check_contains(tenure(words, ErrorsTo::terminal).err, "epoch 1/1 [#");
  const Outcome logged = tenure(words);
  check_contains(logged.err, "epoch 1/1: loss");
  BOOST_CHECK_EQUAL(logged.err.find_first_of("\r\x1B"), std::string::npos);
}

BOOST_AUTO_TEST_SUITE_END()
