// A build without MPI has one rank, since `join` refuses more.
#include <fmt/format.h>

#include "ranks.hpp"

namespace trainer {

// NOLINTBEGIN(readability-*): the MPI build needs these signatures.
void Ranks::join() {
  throw tenure::Error(fmt::format(
      "this is one of {} ranks, but was built without MPI; install that, and build again", size_));
}

std::shared_ptr<tenure::Communicator> Ranks::communicator(tenure::Device /*device*/,
                                                          const AllReduceFlags& /*flags*/) const {
  return nullptr;
}

void Ranks::all_reduce_max(std::span<std::int64_t> /*numbers*/) const {}
// NOLINTEND(readability-*)

void Ranks::leave() {}

bool Ranks::all_fail_soon() { return true; }

void Ranks::abort_all(int /*exit_code*/) {}

}  // namespace trainer
