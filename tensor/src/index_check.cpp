#include <tenure/internal/fail.hpp>
#include <tenure/tensor/index_check.hpp>

namespace tenure {

IndexCheck::IndexCheck(const MemoryPool& pool, const Stream& stream, std::string noun)
    : flag_(PoolPtr<detail::BadIndex>::from_value(pool, {}, stream).slice(0, 1)),
      noun_(std::move(noun)) {}

void IndexCheck::check() {
  const detail::BadIndex bad = flag_.read_to_vec(1).front();
  if (bad.found == 0) return;
  flag_.fill({});
  detail::fail(detail::text("bad ", noun_), bad.value, " in row ", bad.position, " is outside [0, ",
               bad.limit, ")");
}

}  // namespace tenure
