#include "models/chip/vector_work.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

template <typename Combine>
VectorWork combined(const VectorWork& a, const VectorWork& b, Combine combine) {
  return {.alu = combine(a.alu, b.alu),
          .transcendental = combine(a.transcendental, b.transcendental),
          .cross_lane = combine(a.cross_lane, b.cross_lane),
          .loads = Bytes(combine(a.loads.count(), b.loads.count())),
          .stores = Bytes(combine(a.stores.count(), b.stores.count())),
          .gathers = combine(a.gathers, b.gathers),
          .scatters = combine(a.scatters, b.scatters)};
}

}  // namespace

VectorWork VectorWork::share(int64_t part, int64_t whole) const {
  return combined(*this, {}, [=](int64_t amount, int64_t /*unused*/) {
    return amount == 0 ? 0 : std::max<int64_t>(1, mul_div(amount, part, whole));
  });
}

VectorWork& VectorWork::operator+=(const VectorWork& other) {
  return *this = combined(*this, other, checked_add);
}

double vector_cycles(const ChipSpec& chip, const VectorWork& work) {
  const VectorSpec& unit = chip.vector;
  const auto registers = [&](int64_t elements) {
    return static_cast<double>(elements) / static_cast<double>(unit.lanes * unit.sublanes);
  };
  return std::max({registers(work.alu) / static_cast<double>(unit.alus),
                   registers(work.transcendental) * static_cast<double>(unit.transcendental_cycles),
                   registers(work.cross_lane) * static_cast<double>(unit.cross_lane_cycles),
                   chip.vmem_port_cycles(std::max(work.loads, work.stores)),
                   real(work.gathers) * real(unit.gather_cycles) +
                       real(work.scatters) * real(unit.scatter_cycles)});
}

Cycles loop_duration(const ChipSpec& chip, const VectorWork& work) {
  const double steady = chip.ideal.vector ? chip.vmem_port_cycles(std::max(work.loads, work.stores))
                                          : vector_cycles(chip, work);
  return Cycles(static_cast<int64_t>(std::ceil(steady)) +
                (chip.ideal.vector ? 0 : chip.vector.loop_cycles));
}

}  // namespace tpusim
