#include <csignal>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include <tenure/io.hpp>

#include "support/testing.hpp"
#include "workshop.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// For /usr/bin/env. Open MPI must be allowed to run as root, and on few cores.
Arguments mpirun(const std::vector<std::pair<int, std::string>>& programs) {
  Arguments words{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                  "OMPI_MCA_rmaps_base_oversubscribe=1",
                  "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", "mpirun"};
  for (const auto& [ranks, flags] : programs) {
    words.insert(words.end(),
                 {"-n", std::to_string(ranks), program_folder().parent_path() / "bin/tenure"});
    std::ranges::copy(split(flags, ' '), std::back_inserter(words));
    words.emplace_back(":");
  }
  words.pop_back();
  return words;
}

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

struct Job : Workshop {
  explicit Job(Device where = Device::cpu()) : device(where) {}

  /// 300 rows make batches of 37 and a last one of 4.
  [[nodiscard]] std::string train(const std::string& flags) const {
    return fmt::format(
        "train --data x.npy --labels labels.npy --hidden 8 --batch-norm --dropout 0.2 --optimizer "
        "sgd "
        "--lr 0.05 --batch-size 37 --device {} {}",
        device.id(), flags);
  }
  [[nodiscard]] Outcome run(const std::vector<std::pair<int, std::string>>& programs) const {
    return run_program("/usr/bin/env", mpirun(programs), path());
  }

  /// The process of a rank, among those that work in this folder.
  [[nodiscard]] int process_of(int rank) const {
    for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
      std::error_code gone;
      if (!fs::equivalent(entry.path() / "cwd", path(), gone)) continue;
      std::ostringstream environment;
      environment << std::ifstream(entry.path() / "environ").rdbuf();
      for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
        if (occurrences(environment.str(), fmt::format("{}={}", name, rank)) > 0)
          return std::stoi(entry.path().filename());
      }
    }
    throw std::runtime_error("the rank has no process");
  }

  Device device;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(under_mpirun)

// NCCL refuses the CPU, and ranks that share a GPU.
DEVICE_TEST(where_nccl_cannot_start_the_ranks_use_mpi_unless_told_otherwise) {
  const Job job(device);
  const auto run = [&](const std::string& flags) {
    return job.run({{2, job.train("--epochs 1 --out model " + flags)}});
  };
  const Outcome by_default = run("");
  BOOST_CHECK_EQUAL(by_default.exit_code, 0);
  BOOST_CHECK_EQUAL(occurrences(by_default.err, "since NCCL did not start"),
                    device.is_cuda() ? 1 : 0);
  const Outcome insisting = run("--all-reduce nccl --nccl-timeout 60");
  BOOST_CHECK_EQUAL(insisting.exit_code, 1);
  BOOST_CHECK_EQUAL(occurrences(insisting.err, "tenure: start_nccl: "), 1);
  const Outcome content = run("--all-reduce mpi");
  BOOST_CHECK(content.exit_code == 0 && occurrences(content.err, "NCCL") == 0);
}

DEVICE_TEST(two_and_three_ranks_give_the_weights_of_one) {
  Job job(device);
  job.points[100] = 3e38F;  // Spoils a batch of each epoch, on one rank.
  job.write("x.npy", npy_file("300, 2", job.points));
  const std::string flags = job.train("--epochs 2 --json --validation 0.0034 --out ");
  BOOST_REQUIRE_EQUAL(job.tenure(flags + "one").exit_code, 0);
  const Checkpoint one = load_checkpoint(job / "one");
  BOOST_CHECK_EQUAL(one.progress.skipped_steps, 2);
  for (const int ranks : {2, 3}) {
    const Outcome outcome = job.run({{ranks, flags + "many"}});
    BOOST_REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
    BOOST_CHECK_EQUAL(occurrences(outcome.out, fmt::format("\"ranks\":{}", ranks)), 1U);
    BOOST_CHECK_EQUAL(occurrences(outcome.err, "epoch 2/2"), 1U);
    const Checkpoint many = load_checkpoint(job / "many");
    BOOST_CHECK_EQUAL(many.progress.skipped_steps, 2);
    for (const auto& [name, parameter] : one.model.weights()) {
      check_close(many.model.weights().at(name).to_floats(), parameter.to_floats());
    }
  }
}

BOOST_AUTO_TEST_CASE(all_ranks_end_when_the_leaders_patience_does) {
  const Job job;
  const Outcome outcome =
      job.run({{2, job.train("--validation 0.2 --patience 1 --epochs 1000 --out m")}});
  BOOST_CHECK_EQUAL(outcome.exit_code, 0);
  check_contains(outcome.err, "keeping epoch");
}

DEVICE_TEST(a_rank_that_dies_ends_the_job_and_leaves_the_checkpoint_whole) {
  const Job job(device);
  RunningProgram launcher("/usr/bin/env", mpirun({{3, job.train("--epochs 100000000 --out m")}}),
                          job.path());
  launcher.await([&] { return fs::exists(job / "m"); });
  ::kill(job.process_of(2), SIGKILL);
  BOOST_CHECK_NE(launcher.wait().exit_code, 0);
  const std::int64_t epochs = load_checkpoint(job / "m").position.epoch + 2;
  BOOST_CHECK_EQUAL(job.tenure(job.train(fmt::format("--resume m --epochs {}", epochs))).exit_code,
                    0);
}

BOOST_AUTO_TEST_CASE(a_signal_to_any_rank_saves_a_run_that_resumes_to_the_bit) {
  const Job job;
  RunningProgram launcher("/usr/bin/env",
                          mpirun({{2, job.train("--epochs 100000000 --out broken")}}), job.path());
  launcher.await([&] { return occurrences(launcher.errors(), "epoch 2/") > 0; });
  ::kill(job.process_of(1), SIGTERM);
  BOOST_CHECK_EQUAL(occurrences(launcher.wait().err, "go on with --resume broken"), 1U);
  const std::string epochs = std::to_string(load_checkpoint(job / "broken").position.epoch + 2);
  BOOST_CHECK_EQUAL(job.run({{2, job.train("--resume broken --epochs " + epochs)}}).exit_code, 0);
  BOOST_CHECK_EQUAL(job.run({{2, job.train("--out whole --epochs " + epochs)}}).exit_code, 0);
  BOOST_CHECK(read_file(job / "broken") == read_file(job / "whole"));
}

BOOST_AUTO_TEST_CASE(a_fault_is_told_once_whichever_ranks_have_it) {
  Job job;
  job.labels[0] = 2 - (job.labels[0] / 2 * 2);
  job.write("other.npy", npy_file("300", job.labels));
  const std::string flags = job.train("--out m");
  for (const auto& [labels, cause] :
       {std::pair{"other.npy", "the ranks have different data or flags"},
        std::pair{"absent.npy", "rank 1: absent.npy: cannot open"}}) {
    const Outcome outcome = job.run({{1, flags}, {1, replaced(flags, "labels.npy", labels)}});
    BOOST_CHECK_EQUAL(outcome.exit_code, 1);
    BOOST_CHECK_MESSAGE(occurrences(outcome.err, cause) == 1, outcome.err);
    BOOST_CHECK(!fs::exists(job / "m"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
