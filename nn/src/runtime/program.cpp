#include "program.hpp"

#include <stdexcept>

#include <tenure/internal/capture.hpp>
#include <tenure/internal/fail.hpp>

#include "chain_kernel.hpp"
#include "products/thin_gradients.hpp"

namespace tenure::detail {

Program::Program(ExecutionContext context, ProgramMemory memory)
    : context_(std::move(context)), memory_(std::move(memory)), parts_(1) {
  // A new batch size makes a new program, so their growing would count in a step.
  constexpr std::size_t kUsual = 32;
  parts_.front().entries.reserve(kUsual);
  regions_.reserve(kUsual);
  matrices_.reserve(kUsual);
}

Matrix Program::allocate_matrix(Grid grid, DType type) {
  const Shape padded{grid.rows, pitch_for(grid.columns)};
  const TensorOut whole = type == DType::bfloat16 ? TensorOut(allocate<BFloat16>(padded))
                                                  : TensorOut(allocate<float>(padded));
  TensorOut view = whole.slice(1, 0, grid.columns);
  matrices_.push_back(std::move(view));
  return matrix_of(matrices_.back());
}

const TensorOut& Program::view_of(const Matrix& matrix) const {
  const auto found = std::ranges::find(matrices_, matrix.data,
                                       [](const TensorOut& view) { return region_of(view).data; });
  if (found == matrices_.end()) throw std::logic_error("Session: a matrix is another program's");
  return *found;
}

TensorView<float> Program::floats_of(const Matrix& matrix, int rank) const {
  const Device device = context_.stream.device();
  if (rank == 2) {
    return {device,
            matrix.floats(),
            {matrix.rows, matrix.columns},
            std::array{matrix.pitch, std::int64_t{1}}};
  }
  return {device,
          matrix.floats(),
          {matrix.rows * matrix.columns},
          std::array{matrix.rows == 1 ? 1 : matrix.pitch}};
}

void Program::uses(const Region& region, Access access) { regions_.emplace_back(region, access); }

void Program::reads_memory_of(const Program& other) {
  for (const auto& [region, access] : other.regions_) uses(region, Access::read);
}

void Program::append(Entry entry) {
  parts_.back().entries.push_back(std::move(entry));
  open_ = {};
}

void Program::add(StreamId stream_id, Launch launch) { append({stream_id, std::move(launch), {}}); }

bool Program::add_gemm(const Matrix& c, Gemm gemm, StreamId stream_id) {
  gemm.type = operand_type();
  gemm.keeps_floats = c.type != gemm.type;
  gemm.precision = context_.precision;
  gemm.m = c.rows;
  gemm.n = c.columns;
  gemm.c = c.data;
  gemm.c_pitch = c.pitch;
  gemm.may_use_scratch = true;
  if (gemm.batch_side == BatchSide::none) gemm.batch_side = BatchSide::m;
  gemm.subnormals = Subnormals::flushed;
  auto plan = plan_gemm(gemm, context_.stream.device());
  if (!plan) return false;

  const auto index = static_cast<std::size_t>(stream_id);
  if (scratch_[index].size() < plan->scratch_bytes())
    scratch_[index] = memory_.scratch(index, plan->scratch_bytes(), context_.pool, context_.stream);
  append({stream_id, {}, std::move(plan)});
  return true;
}

void Program::join() {
  add_waiting_gradients(*this, std::exchange(waiting_gradients_, {}));
  append({StreamId::main, {}, {}});
}

void Program::begin_chain_from(const Matrix& matrix) {
  add_source(*this, MatrixSource{matrix}, matrix);
}

bool Program::replays() const {
  const Stream& stream = context_.stream;
  return context_.use_graphs && can_capture(stream) && !stream.capturing();
}

void Program::prepare() {
  if (parts_.size() > 1 && context_.stream.capturing())
    fail("Session", "training across ranks cannot be captured");
  for (Part& part : parts_) {
    if (!part.graph && replays())
      part.graph = Graph::capture(context_.stream, [&] { queue(part); });
  }
}

void Program::run() {
  prepare();
  for (Part& part : parts_) {
    if (part.graph && replays()) {
      part.graph->launch(context_.stream);
    } else {
      queue(part);
    }
    if (part.all_reduce) part.all_reduce(context_.stream);
  }
}

void Program::queue(const Part& part) const {
  const Stream& main = context_.stream;
  LeaseSet leases("Session", main);
  for (const auto& [region, access] : regions_) leases.add(region, access);
  for (const auto& scratch : scratch_) leases.add(region_of(scratch), Access::write);

  const Stream* const beside = context_.side && main.capturing() ? &*context_.side : nullptr;
  bool side_is_behind = true;
  bool side_is_open = false;
  for (const Entry& entry : part.entries) {
    const bool aside = beside != nullptr && entry.stream_id == StreamId::side;
    if (aside && side_is_behind) wait_untracked(*beside, main);
    side_is_behind = !aside;
    side_is_open = side_is_open || aside;

    const Stream& stream = aside ? *beside : main;
    if (entry.gemm) {
      entry.gemm->launch(region_of(scratch_[static_cast<std::size_t>(entry.stream_id)]).data,
                         stream);
    } else if (entry.launch) {
      entry.launch(stream);
    } else if (beside != nullptr && std::exchange(side_is_open, false)) {
      wait_untracked(main, *beside);
    }
  }
}

}  // namespace tenure::detail
