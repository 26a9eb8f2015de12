// Times sleeping and spilling for bench/run: a line for Tenure, and one for the bare pinned copies.
//
// usage: residency pool.sleep[.small] | pool.spill[.small|.reading]
#include <iostream>
#include <string_view>

#include <tenure/memory/launch.cuh>

#include "cuda_stream.hpp"
#include "timing.hpp"

namespace {

using namespace bench;
using namespace tenure;

constexpr std::size_t kGiB = std::size_t{1} << 30;
constexpr int kRepeats = 5;

__global__ void add_one(unsigned* values, std::size_t count) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (index < count) ++values[index];
}

__global__ void find_value(const unsigned* values, std::size_t count, unsigned* found) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (index < count && values[index] == UINT32_MAX) *found = 1;
}

class Residency {
 public:
  Residency(const PoolOptions& options, std::size_t total_bytes, std::size_t owner_bytes)
      : pool_(device_, options),
        owners_(total_bytes / owner_bytes),
        total_bytes_(owners_.size() * owner_bytes) {
    for (unsigned value = 0; auto& owner : owners_) {
      owner = {pool_, owner_bytes / sizeof(unsigned), stream_};
      owner.fill_async(value++, stream_);
    }
  }

  void time_sleep() {
    compare(
        [&] {
          pool_.sleep();
          pool_.wake();
        },
        [&] {
          for (const bool is_upload : {false, true}) {
            queue_copies(is_upload);
            check(cudaDeviceSynchronize());
          }
        });
    require_added(0);
  }

  /// The peer copies both ways at once. What is only read need not go back.
  void time_spill(bool writes) {
    DevicePtr<unsigned> found(device_, 1);
    unsigned rounds = 0;
    compare(
        [&] {
          for (auto& owner : owners_) {
            const dim3 grid((owner.size() + 255) / 256);
            writes ? launch(stream_, grid, 256, add_one, owner, owner.size())
                   : launch(stream_, grid, 256, find_value, owner, owner.size(), found);
          }
          stream_.synchronize();
          rounds += writes ? 1 : 0;
        },
        [&] {
          queue_copies(true);
          if (writes) queue_copies(false);
          check(cudaDeviceSynchronize());
        });
    require_added(rounds);
  }

 private:
  static void compare(const auto& ours, const auto& theirs) {
    ours();  // Reserves the host memory.
    for (const double time : medians_in_turn(kRepeats, ours, theirs))
      std::cout << R"({"us":)" << time << "}\n";
  }

  /// As many bytes as the owners have. Each direction has a stream, and a half of the two buffers.
  void queue_copies(bool is_upload) {
    const std::size_t half = is_upload ? kGiB : 0;
    for (std::size_t done = 0; done < total_bytes_; done += kGiB) {
      char* here = host_.get() + half;
      char* there = memory_.get() + half;
      check(cudaMemcpyAsync(is_upload ? there : here, is_upload ? here : there,
                            std::min(kGiB, total_bytes_ - done), cudaMemcpyDefault,
                            (is_upload ? up_ : down_).get()));
    }
  }

  void require_added(unsigned rounds) const {
    for (unsigned value = 0; const auto& owner : owners_)
      require(owner.read_value(owner.size() - 1) == rounds + value++);
  }

  Device device_ = Device::cuda();
  Stream stream_{device_};
  MemoryPool pool_;
  std::vector<PoolPtr<unsigned>> owners_;
  std::size_t total_bytes_;
  HostPinnedPtr<char> host_{device_, 2 * kGiB};
  DevicePtr<char> memory_{device_, 2 * kGiB};
  CudaStream up_ = make_cuda_stream();
  CudaStream down_ = make_cuda_stream();
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("run this through bench/run");
  const std::string_view name = argv[1];
  const std::size_t owner_bytes = name.ends_with(".small") ? 3'000'000 : kGiB / 4;
  if (name.starts_with("pool.sleep")) {
    Residency({}, 8 * kGiB, owner_bytes).time_sleep();
  } else {
    Residency({.limit_bytes = kGiB, .spills = true}, 4 * kGiB, owner_bytes)
        .time_spill(!name.ends_with(".reading"));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "residency: " << error.what() << '\n';
  return 1;
}
