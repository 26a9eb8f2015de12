// Tenure against the files and numbers that Welvet wrote.
#include <nlohmann/json.hpp>

#include <tenure/io.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;
using Json = nlohmann::json;

namespace {

fs::path file_of(const Json& entry, const char* key) {
  return fixture("welvet") / entry.at(key).get<std::string>();
}

Json data_of(const Json& entry) { return Json::parse(read_file(file_of(entry, "data"))); }

/// Visits the entries of the index that have `key`, and checks their number.
void for_each_fixture(const char* key, int count, const std::function<void(const Json&)>& visit) {
  int visited = 0;
  for (const Json& entry : Json::parse(read_file(fixture("welvet/index.json")))) {
    if (entry.value(key, Json(false)) == false) continue;
    BOOST_TEST_INFO_SCOPE(entry.at("name"));
    visit(entry);
    ++visited;
  }
  BOOST_CHECK_EQUAL(visited, count);
}

std::vector<float> flattened(const Json& rows) {
  std::vector<float> values;
  for (const Json& row : rows) values.insert(values.end(), row.begin(), row.end());
  return values;
}

Tensor<float> matrix_of(const OnDevice& on, const Json& rows) {
  return upload(on, {std::ssize(rows), std::ssize(rows.front())}, flattened(rows));
}

SessionOptions as_welvet_trains(const Json& train) {
  return {.objective = train.at("loss") == "mse" ? Objective(Mse{}) : CrossEntropy{},
          .optimizer = Sgd{train.at("lr")},
          .freeze_biases = true};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(welvet)

DEVICE_TEST(models_give_its_outputs) {
  for_each_fixture("data", 45, [&](const Json& entry) {
    const Json data = data_of(entry);
    Session session(load_entity(file_of(entry, "entity")), pool, stream);
    check_close(session.forward(matrix_of(*this, data.at("input"))).read_to_vec(),
                flattened(data.at("output")));
  });
}

DEVICE_TEST(training_gives_its_losses_and_weights) {
  for_each_fixture("trained", 33, [&](const Json& entry) {
    const Json data = data_of(entry);
    const Json& train = data.at("train");
    Model model = load_entity(file_of(entry, "entity"));
    Session session(model, pool, stream, as_welvet_trains(train));
    const auto inputs = matrix_of(*this, data.at("input"));

    std::vector<float> losses;
    for (int step = 0; step < train.at("steps"); ++step) {
      session.step(inputs, matrix_of(*this, train.at("target")));
      losses.push_back(session.progress().last_loss);
    }
    if (entry.at("name") == "ce_saturated") {
      // Welvet caps a row's loss at 27.63. The true losses of the rows are 0, 180.25 and 0.790145.
      check_close(losses.front(), (180.25 + 0.790145) / 3);
    } else {
      check_close(losses, train.at("losses").get<std::vector<double>>());
    }
    check_close(session.forward(inputs).read_to_vec(), flattened(train.at("output_after")));

    session.sync_to(model);
    const Weights trained = model.weights();
    for (const auto& [name, expected] : load_entity(file_of(entry, "trained")).weights()) {
      check_close(trained.at(name).to_doubles(), expected.to_doubles(),
                  name.ends_with("bias") ? 0 : 1e-5);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_plain_save_gives_its_very_bytes) {
  const Scratch folder;
  for_each_fixture("canonical", 43, [&](const Json& entry) {
    save_entity(load_entity(file_of(entry, "entity")), folder / "full");
    save_entity(load_entity(folder / "full"), folder / "plain", {.plain = true});
    BOOST_CHECK(read_file(folder / "plain") == read_file(file_of(entry, "entity")));
  });
}

BOOST_AUTO_TEST_CASE(a_missing_feature_is_named) {
  for_each_fixture("refuse", 6, [](const Json& entry) {
    // Under another name, so that the path in the message cannot pass for the cause.
    const Scratch folder;
    const fs::path file = folder.write("model", read_file(file_of(entry, "entity")));
    check_throws<FileError>([&] { std::ignore = load_entity(file); },
                            entry.at("refuse").get<std::string>());
  });
}

BOOST_AUTO_TEST_SUITE_END()
