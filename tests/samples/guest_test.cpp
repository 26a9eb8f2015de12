// The trainer on machines that lack something.
#include <fmt/format.h>

#include "support/testing.hpp"
#include "workshop.hpp"

using namespace tenure;
using namespace tenure::testing;

namespace {

/// Runs the trainer from a shell, after `setting`. A hang ends with the exit code 137.
Outcome run_after(const std::string& setting, const std::string& flags, const Scratch& folder) {
  const fs::path trainer = program_folder().parent_path() / "bin/tenure";
  return run_program(
      "/bin/sh",
      {"-c", fmt::format(R"({}; timeout -s KILL 60 "$0" {}; exit $?)", setting, flags), trainer},
      folder.path());
}

constexpr const char* kOneEpoch = "train --data x.npy --labels labels.npy --epochs 1 --out model";

}  // namespace

BOOST_FIXTURE_TEST_SUITE(lesser_machines, Workshop)

BOOST_AUTO_TEST_CASE(the_trainer_says_why_it_uses_the_cpu) {
  const std::string hidden = "export CUDA_VISIBLE_DEVICES=";
  const auto why = Device::why_no_gpu();
  const bool lacks_more = why && why->cause <= NoGpu::Cause::old_driver;
  const std::string cause = lacks_more ? why->message : "the NVIDIA driver lists no GPU";
  check_contains(run_after(hidden, kOneEpoch, *this).err, "using the CPU: " + cause);

  const Outcome insisting = run_after(hidden, kOneEpoch + std::string(" --device cuda"), *this);
  BOOST_CHECK_EQUAL(insisting.exit_code, 1);
  check_contains(insisting.err, cause);
  const Outcome content = run_after(hidden, kOneEpoch + std::string(" --device cpu"), *this);
  BOOST_CHECK(content.exit_code == 0 && content.err.find(cause) == std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_cpu_run_does_not_load_cublaslt) {
  const Outcome outcome =
      run_after("export LD_DEBUG=files", kOneEpoch + std::string(" --device cpu"), *this);
  BOOST_CHECK_EQUAL(outcome.exit_code, 0);
  check_contains(outcome.err, "libopenblas");
  BOOST_CHECK(outcome.err.find("libcublasLt") == std::string::npos);
}

BOOST_AUTO_TEST_CASE(with_little_address_space_it_trains_or_says_so) {
  write("x.npy", npy_file("1500, 40", random_floats(60'000, 1)));
  write("labels.npy", npy_file("1500", random_floats(1500, 2)));
  int trained = 0;
  for (int kib = 300'000; kib <= 2'500'000; kib += 200'000) {
    BOOST_TEST_INFO_SCOPE("ulimit -v " << kib);
    const Outcome outcome = run_after(fmt::format("export OMP_NUM_THREADS=2; ulimit -v {}", kib),
                                      kOneEpoch + std::string(" --device cpu"), *this);
    trained += outcome.exit_code == 0 ? 1 : 0;
    if (outcome.exit_code == 0) continue;
    // The loader's words, for a library that does not fit.
    if (outcome.err.find("failed to map segment") != std::string::npos) continue;
    BOOST_CHECK_EQUAL(outcome.exit_code, 1);
    check_contains(outcome.err, "memory");
  }
  BOOST_CHECK(trained >= 6 && trained < 12);

  // Each new thread's stack is then larger than all the address space.
  const Outcome threadless =
      run_after("export OMP_NUM_THREADS=1; ulimit -s 4000000; ulimit -v 2000000",
                kOneEpoch + std::string(" --device cpu"), *this);
  check_contains(threadless.err, "out of memory, or of threads");
}

BOOST_AUTO_TEST_SUITE_END()
