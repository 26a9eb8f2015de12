#include <cuda_runtime_api.h>

#include <tenure/nn.hpp>

#include "support/tensors.hpp"

using namespace tenure;
using namespace tenure::testing;

BOOST_AUTO_TEST_SUITE(beside_plain_cuda)

GPU_TEST(an_error_that_the_caller_has_handled_is_not_reported_again) {
  const auto rows = upload(*this, {4, 8}, random_floats(32, 1));
  for (const bool is_fused : {true, false}) {
    Session session(make_mlp({8, 32, 8}), pool, stream,
                    {.objective = Mse{},
                     .optimizer = Sgd{},
                     .precision = Precision::bf16,
                     .use_fused_paths = is_fused});
    session.step(rows, rows);
    void* never = nullptr;
    BOOST_REQUIRE(cudaMalloc(&never, std::size_t{1} << 50) == cudaErrorMemoryAllocation);
    session.step(rows, rows);
    std::ignore = cudaGetLastError();
    BOOST_CHECK_EQUAL(session.progress().steps, 2);
  }
}

BOOST_AUTO_TEST_SUITE_END()
