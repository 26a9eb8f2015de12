#include <nlohmann/json.hpp>

#include <tenure/io.hpp>

#include "support/program.hpp"
#include "support/testing.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(ownership)

BOOST_AUTO_TEST_CASE(reproduces_welvets_losses_and_weights) {
  const Scratch folder;
  const Outcome outcome = run_program("bin/ownership", {"--out", "m.entity"}, folder.path());
  BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  check_contains(outcome.out, "device: " + Device::best().id());
  check_contains(outcome.out, "the host model is unchanged: yes");
  check_contains(outcome.out, "the remounted snapshot is exactly equal: yes");

  std::vector<double> losses;
  for (const std::string& line : split(outcome.out, '\n')) {
    if (line.starts_with("step ")) losses.push_back(std::stod(split(line, ' ').back()));
  }
  const auto record = nlohmann::json::parse(read_file(fixture("welvet/ownership_2x2.json")));
  check_close(losses, record.at("train").at("losses").get<std::vector<double>>(), 1e-7);

  const auto matrix_in = [](const fs::path& file) {
    return load_entity(file).weights().at("0.weight").to_floats();
  };
  check_close(matrix_in(folder / "m.entity"),
              matrix_in(fixture("welvet/ownership_2x2.trained.entity")), 1e-7);
}

BOOST_AUTO_TEST_CASE(leaves_nothing_behind_without_out) {
  const Scratch folder;
  const Outcome outcome = run_program("bin/ownership", {}, folder.path());
  BOOST_REQUIRE_EQUAL(outcome.exit_code, 0);
  const std::string after = outcome.out.substr(outcome.out.find("saved: ") + 7);
  BOOST_CHECK(!fs::exists(fs::path(split(after, '\n').front()).parent_path()));
  BOOST_CHECK_EQUAL(folder.file_count(), 0);
}

BOOST_AUTO_TEST_CASE(tells_wrong_usage_from_a_failed_save) {
  const Scratch folder;
  BOOST_CHECK_EQUAL(run_program("bin/ownership", {"--out"}, folder.path()).exit_code, 2);
  BOOST_CHECK_EQUAL(run_program("bin/ownership", {"--out", "absent/m"}, folder.path()).exit_code,
                    1);
}

BOOST_AUTO_TEST_SUITE_END()
