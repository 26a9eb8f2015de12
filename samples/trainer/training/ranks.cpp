#include "ranks.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>
#include <vector>

#include <omp.h>
#include <zlib.h>

#include "output/messages.hpp"
#include "usage.hpp"

namespace trainer {
namespace {

/// The number of ranks, from the launcher's environment variables. MPI is not asked, since it is
/// slow to start, and on some clusters fails outside a job.
int launched_ranks() {
  const bool has_pmix = std::getenv("PMIX_RANK") != nullptr;
  for (const char* name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", has_pmix ? "SLURM_STEP_NUM_TASKS" : "PMI_SIZE"}) {
    if (const char* text = std::getenv(name))
      return std::max(parse_number<int>(text).value_or(1), 1);
  }
  return 1;
}

}  // namespace

Ranks::Ranks() : size_(launched_ranks()) {
  if (size_ > 1) join();
  if (!is_root()) std::cerr.setstate(std::ios::badbit);
}

Ranks::~Ranks() {
  if (size_ > 1) leave();
}

tenure::Device Ranks::local_gpu() const {
  std::vector<tenure::Device> gpus = tenure::Device::all();
  std::erase_if(gpus, [](tenure::Device gpu) { return !gpu.is_cuda() || gpu.why_no_kernels(); });
  return gpus.at(local_rank_ % gpus.size());
}

void Ranks::share_cores() const {
  if (local_size_ == 1 || std::getenv("OMP_NUM_THREADS") != nullptr) return;
  const int even_share = static_cast<int>(std::thread::hardware_concurrency()) / local_size_;
  omp_set_num_threads(std::clamp(even_share, 1, omp_get_num_procs()));
}

void Ranks::share_cores(const tenure::Stream& stream) const {
  if (!stream.device().is_cuda()) stream.enqueue([this] { share_cores(); });
}

void Ranks::require_same(std::string_view text, const char* what) const {
  // CRC-32, since the ranks' standard libraries may differ in std::hash.
  const auto hash = static_cast<std::int64_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
  std::array bounds{hash, -hash};
  all_reduce_max(bounds);
  if (bounds[0] != -bounds[1])
    throw tenure::Error(fmt::format("the ranks have different {}", what));
}

void Ranks::fail(const char* cause, int exit_code) const {
  if (size_ == 1 || all_fail_soon()) {
    std::cerr << "tenure: " << cause << '\n';
    return;
  }
  std::cerr.clear();
  std::cerr << "tenure: rank " + std::to_string(rank_) + ": " + cause + '\n';
  abort_all(exit_code);
}

}  // namespace trainer
