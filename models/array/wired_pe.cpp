#include "models/array/wired_pe.h"

#include <algorithm>

#include "models/array/pe-inl.h"

namespace tpusim {

WiredPe::WiredPe(const sc_core::sc_module_name& name, const MxuSpec& mxu)
    : sc_module(name),
      planes(mxu.planes),
      sums_stay_(mxu.dataflow == Dataflow::OutputStationary),
      accumulator_(mxu.accumulator),
      stages_(mxu.row_delay()) {
  SC_METHOD(on_clock);
  sensitive << clock.pos();
  dont_initialize();
}

PeState WiredPe::state() const {
  const Plane& first = planes.front();
  return {control_out.read(), from_word(first.east.read()), stages_.front().southbound, first.held,
          first.shadow};
}

void WiredPe::on_clock() {
  namespace scalar = HWY_NAMESPACE;
  const PeControl control = control_in.read();
  Plane& first = planes.front();
  float passing_sum = from_word(first.north.read());
  for (size_t index = 0; index < planes.size(); ++index) {
    Plane& plane = planes[index];
    const PeControl own = plane_control(control, index, planes.size());
    const float eastbound = from_word(plane.west.read());
    float southbound = from_word(plane.north.read());
    float on_bus = from_word(plane.bus.read());
    if (sums_stay_) {
      scalar::step_pe<true>(
          scalar::OnePe(), own, accumulator_,
          {&eastbound, &southbound, &first.held, &first.shadow, &on_bus, &on_bus});
      plane.south.write(to_word(southbound));
    } else {
      scalar::step_pe<false>(
          scalar::OnePe(), own, accumulator_,
          {&eastbound, &passing_sum, &plane.held, &plane.shadow, &on_bus, &on_bus});
    }
    plane.east.write(to_word(eastbound));
    if ((own & kPeDrain) != 0) {
      plane.bus.write(to_word(on_bus));
    }
  }
  std::shift_right(stages_.begin(), stages_.end(), 1);
  stages_.front() = {control, passing_sum};
  if (!sums_stay_) {
    first.south.write(to_word(stages_.back().southbound));
  }
  control_down.write(stages_.back().control);
  control_out.write(control);
}

}  // namespace tpusim
