#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <tenure/tensor/tensor.hpp>

#include "matrix.hpp"
#include "tensor/src/launch.hpp"

namespace tenure::detail {

/// Work on the *side* lane follows all that was added before it, but the main lane does not wait
/// for it until `Program::join`. Small kernels leave most of a GPU idle, so this shortens a step.
enum class Lane : std::uint8_t { main, side };

/// A list of launches on fixed addresses, with the memory that they use.
class Program {
 public:
  using Launch = std::function<void(const Stream&)>;

  Program(const MemoryPool& pool, const Stream& stream, Precision precision);

  /// Uninitialised memory that lives as long as the program.
  template <Element T>
  TensorView<T> allocate(const Shape& shape) {
    const TensorView<T> view = Tensor<T>(pool_, shape, stream_).view();
    uses(view.region(), Access::write);
    return view;
  }
  /// Likewise, with padded rows.
  TensorView<float> allocate_matrix(std::int64_t rows, std::int64_t columns);
  /// Declares other memory that the launches touch.
  void uses(const Region& region, Access access);

  void add(Lane lane, Launch launch);
  template <class Kernel>
  void add_kernel(Lane lane, const Kernel& kernel) {
    add(lane, [kernel](const Stream& stream) { launch(kernel, stream); });
  }
  /// Adds `c = a b`, where `gemm` gives the factors, their shared length and the epilogue.
  /// False, with nothing added, if the back end cannot fuse that epilogue.
  bool add_product(Lane lane, const Matrix& c, Gemm gemm);
  void join();

  /// Queues it all on the stream. The lanes part only in a capture, and if given a `side` stream:
  /// outside a graph, the events between them would cost more than they save.
  void queue(const std::optional<Stream>& side) const;

 private:
  struct Entry {
    Lane lane;
    /// Both are empty for a join.
    Launch launch;
    std::unique_ptr<GemmPlan> product;
  };

  MemoryPool pool_;
  Stream stream_;
  Precision precision_;
  std::vector<Entry> entries_;
  std::vector<std::pair<Region, Access>> regions_;
  /// One for each lane, which its products share.
  std::array<PoolPtr<std::byte>, 2> scratch_;
};

}  // namespace tenure::detail
