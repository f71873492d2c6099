#include "models/array/wired_pe.h"

#include "models/array/pe-inl.h"

namespace tpusim {

WiredPe::WiredPe(const sc_core::sc_module_name& name, bool sums_stay)
    : sc_module(name), sums_stay_(sums_stay) {
  SC_METHOD(on_clock);
  sensitive << clock.pos();
  dont_initialize();
}

PeState WiredPe::state() const {
  return {control_out.read(), from_word(east.read()), from_word(south.read()), held_, shadow_};
}

void WiredPe::on_clock() {
  namespace scalar = HWY_NAMESPACE;
  const PeControl control = control_in.read();
  const float eastbound = from_word(west.read());
  float southbound = from_word(north.read());
  float on_bus = from_word(bus.read());
  const scalar::PeRegisters registers{&eastbound, &southbound, &held_, &shadow_, &on_bus, &on_bus};
  if (sums_stay_) {
    scalar::step_pe<true>(scalar::OnePe(), control, registers);
  } else {
    scalar::step_pe<false>(scalar::OnePe(), control, registers);
  }
  control_out.write(control);
  east.write(to_word(eastbound));
  south.write(to_word(southbound));
  if ((control & kPeDrain) != 0) {
    bus.write(to_word(on_bus));
  }
}

}  // namespace tpusim
