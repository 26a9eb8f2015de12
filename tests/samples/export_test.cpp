// A table's model on its way to Welvet, and back.
#include <csignal>

#include <fmt/format.h>

#include <tenure/io.hpp>

#include "office.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

struct Exporter : Office {
  Exporter() { succeed("train --data clean.csv --target price --hidden 8 --lr 0.03 --out m"); }

  [[nodiscard]] std::vector<double> answers(const std::string& model) const {
    std::vector<double> numbers;
    for (const std::string& line :
         split(succeed("predict " + model + " --data clean.csv --raw").out, '\n'))
      numbers.push_back(std::stod(line));
    return numbers;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(exporting_tables, Exporter)

BOOST_AUTO_TEST_CASE(a_model_with_its_scaling_outside_trains_on_and_comes_back) {
  const Names maps = split(succeed("convert m out.entity --plain --scaling outside").out, '\n');
  const Weights weights = load_entity(path() / "m").weights();
  BOOST_TEST(maps.at(1) == fmt::format("input,age,{},{},0", weights.at("0.center").to_doubles()[0],
                                       weights.at("0.factor").to_doubles()[0]));
  BOOST_TEST(maps.back().starts_with("output,price,0,"));
  succeed("convert out.entity back.entity --like m --scaling outside");
  BOOST_CHECK(load_entity(path() / "back.entity") == load_entity(path() / "m"));

  // Plain SGD on the encoded rows is what Welvet would do.
  write("numbers.csv", succeed("encode m --data clean.csv").out);
  const std::string numbers = " --data numbers.csv --target price";
  const double before = json_from("eval out.entity" + numbers)["loss"];
  BOOST_TEST(
      json_from("train --init out.entity --optimizer sgd --lr 0.01 --validation 0 --out tuned" +
                numbers)["loss"] < before);
  succeed("convert tuned direct.entity --like m --scaling outside");
  succeed("convert tuned welvet.entity --plain");
  succeed("convert welvet.entity back.entity --like m --scaling outside");
  BOOST_TEST(answers("direct.entity") == answers("back.entity"));
  BOOST_TEST(json_from("eval back.entity --data clean.csv")["rmse"] <
             json_from("eval m --data clean.csv")["rmse"]);
}

BOOST_AUTO_TEST_CASE(a_folded_model_gets_its_columns_back) {
  succeed("convert m plain.entity --plain");
  check_contains(tenure("convert plain.entity back.entity --like m").err,
                 "pass --scaling outside if");
  succeed("convert plain.entity back.entity --like m --scaling folded");
  check_close(answers("back.entity"), answers("m"));

  // With its columns but no scalings, the file would give wrong answers for a table.
  succeed("convert m outside.safetensors --plain --scaling outside");
  BOOST_TEST(!load_model(path() / "outside.safetensors").metadata.contains("table"));
}

BOOST_AUTO_TEST_CASE(like_keeps_the_layers_that_a_file_states) {
  const Model relu = make_mlp({2, 4, 3});
  const Model tanh = make_mlp({2, 4, 3}, {.activation = Activation::tanh, .seed = 1});
  save_entity(relu, path() / "relu");
  save_safetensors(tanh, path() / "tanh");
  succeed("convert tanh out.entity --like relu");
  BOOST_CHECK(load_entity(path() / "out.entity") == tanh);
  check_contains(tenure("convert tanh out.entity --like m").err,
                 "turn 2 inputs into 3 outputs, but those of m");
}

BOOST_AUTO_TEST_CASE(a_signal_during_the_save_leaves_the_old_file_alone) {
  save_entity(make_mlp({4096, 4096, 4096}), path() / "large");
  write("out.entity", "old");
  const std::size_t files = file_count();
  RunningProgram program("bin/tenure", {"convert", "large", "out.entity"}, path());
  program.await([&] { return file_count() > files; });
  program.signal(SIGINT);
  const Outcome outcome = program.wait();
  BOOST_TEST(file_count() == files);
  if (outcome.exit_code == 0) {  // The save had ended.
    BOOST_CHECK(read_file(path() / "out.entity") == read_file(path() / "large"));
    return;
  }
  BOOST_TEST(outcome.exit_code == -SIGINT);
  check_contains(outcome.err, "stopped; out.entity is as it was");
  BOOST_TEST(read_file(path() / "out.entity") == "old");
}

BOOST_AUTO_TEST_SUITE_END()
