#include "sim/workload/xla/migration.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"
#include "sim/support/error.h"

namespace tpusim::xla {

std::optional<int64_t> migrate_format_1(Module& module, std::optional<int64_t> wanted) {
  const int64_t prime = module.attribute("batch_prime");
  const int64_t traced = module.attribute("batch");
  if (prime < 2 || traced < 1) {
    return std::nullopt;
  }
  const int64_t batch = wanted.value_or(traced);
  const auto scaled = [&](int64_t size) {
    if (size % prime != 0) {
      return size;
    }
    const int64_t product = checked_mul(size / prime, batch);
    require(
        product % traced == 0,
        "the model cuts its batch into parts, so batch {} is not possible; give a multiple of {}",
        batch, traced);
    return product / traced;
  };
  for (ArrayType& type : module.types) {
    std::ranges::transform(type.shape, type.shape.begin(), scaled);
  }
  for (Computation& body : module.computations) {
    for (Instruction& op : body.instructions) {
      if (op.literal && !op.results.empty() && !is_floating(module.types[op.results[0]].element) &&
          std::abs(*op.literal) <= real(checked_mul(prime, traced))) {
        op.literal = real(scaled(static_cast<int64_t>(*op.literal)));
      }
    }
  }
  return batch;
}

}  // namespace tpusim::xla
