#include <csignal>

#include <fmt/format.h>

#include <tenure/io.hpp>

#include "support/testing.hpp"
#include "workshop.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

struct Runs : Workshop {
  explicit Runs(Device where = Device::cpu()) : device(where) {}

  [[nodiscard]] std::string train(const std::string& flags) const {
    return fmt::format("train --data x.npy --labels labels.npy --device {} {}", device.id(), flags);
  }
  /// 225 rows train, so the last one of each epoch joins the batch before.
  [[nodiscard]] std::string new_run(const std::string& flags) const {
    return train(
        "--hidden 16 --batch-norm --dropout 0.2 --optimizer adamw --lr 0.01 --clip-norm 1 "
        "--batch-size 8 --validation 0.25 --seed 5 " +
        flags);
  }
  void succeed(const std::string& words) const {
    const Outcome outcome = tenure(words);
    BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0, words << ": " << outcome.err);
  }

  /// Goes on from the file "broken", and compares it with a run that was not.
  void check_resumes() const {
    const std::int64_t epochs = load_checkpoint(path() / "broken").position.epoch + 2;
    succeed(train(fmt::format("--resume broken --epochs {}", epochs)));
    succeed(new_run(fmt::format("--out whole --epochs {}", epochs)));
    BOOST_CHECK(read_file(path() / "broken") == read_file(path() / "whole"));
    BOOST_CHECK_EQUAL(load_checkpoint(path() / "whole").progress.steps, 28 * epochs);
  }

  Device device;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(resuming)

DEVICE_TEST(a_finished_run_can_be_given_more_epochs) {
  const Runs runs(device);
  runs.succeed(runs.new_run("--out broken --epochs 3"));
  runs.check_resumes();
}

DEVICE_TEST(a_signal_saves_the_run_where_it_is) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const Runs runs(device);
    RunningProgram program("bin/tenure", split(runs.new_run("--out broken --epochs 1000000"), ' '),
                           runs.path());
    program.await([&] { return program.errors().find("epoch 2/") != std::string::npos; });
    program.signal(signal);
    program.signal(signal);
    const Outcome outcome = program.wait();
    BOOST_CHECK_EQUAL(outcome.exit_code, -signal);
    check_contains(outcome.err, "go on with --resume broken");
    runs.check_resumes();
  }
}

DEVICE_TEST(a_killed_run_goes_on_from_its_last_epoch) {
  const Runs runs(device);
  RunningProgram program("bin/tenure", split(runs.new_run("--out broken --epochs 1000000"), ' '),
                         runs.path());
  program.await([&] { return fs::exists(runs / "broken"); });
  program.signal(SIGKILL);
  BOOST_CHECK_EQUAL(program.wait().exit_code, -SIGKILL);
  runs.check_resumes();
}

BOOST_FIXTURE_TEST_CASE(a_run_that_diverges_leaves_its_checkpoint_alone, Runs) {
  const std::string regression = "train --data x.npy --labels values.npy --device cpu ";
  succeed(regression + "--out run --hidden none --optimizer sgd --batch-size 1 --epochs 1");
  const std::string before = read_file(path() / "run");
  const Outcome outcome = tenure(regression + "--resume run --lr 50 --epochs 1000000");
  check_contains(outcome.err, "training diverged");
  BOOST_CHECK(read_file(path() / "run") == before);
}

BOOST_FIXTURE_TEST_CASE(only_some_flags_may_change, Runs) {
  succeed(new_run("--out run --epochs 2"));
  const std::string before = read_file(path() / "run");
  const auto check_fails = [&](const std::string& words, int exit_code, const char* cause) {
    const Outcome outcome = tenure(words);
    BOOST_CHECK_EQUAL(outcome.exit_code, exit_code);
    check_contains(outcome.err, cause);
    BOOST_CHECK(read_file(path() / "run") == before);
  };
  check_fails(train("--resume run --batch-size 9"), 2, "--batch-size is 8 in the checkpoint");
  check_fails(train("--resume run --epochs 1"), 2, "has reached epoch 2");
  points.front() += 1;
  write("other.npy", npy_file("300, 2", points));
  check_fails("train --resume run --data other.npy --labels labels.npy", 1, "not the data");
  succeed("convert run model.entity --model-only");
  check_fails(train("--resume model.entity"), 1, "no checkpoint");

  succeed(new_run("--resume run --out same --epochs 2"));
  BOOST_CHECK(read_file(path() / "same") == before);
  succeed(train("--resume run --out slower --epochs 3 --lr 0.001"));
  const Checkpoint slower = load_checkpoint(path() / "slower");
  check_equal(slower.learning_rates, {0.001});
  BOOST_CHECK(slower.position == (DataPosition{3, 0}));
}

BOOST_AUTO_TEST_SUITE_END()
