#include "models/chip/activity.h"

#include <algorithm>
#include <functional>

namespace tpusim {
namespace {

template <typename Array>
void add_each(Array& sum, const Array& more) {
  std::ranges::transform(sum.values, more.values, sum.values.begin(), std::plus());
}

}  // namespace

void Activity::append(const Activity& later) {
  add_each(breakdown, later.breakdown);
  add_each(busy, later.busy);
  hbm_read_bytes += later.hbm_read_bytes;
  hbm_write_bytes += later.hbm_write_bytes;
  vmem_peak_bytes = std::max(vmem_peak_bytes, later.vmem_peak_bytes);
}

}  // namespace tpusim
