#include "models/chip/vector_unit.h"

#include <algorithm>
#include <cmath>

#include "models/kernel/kernel.h"

namespace tpusim {

VectorUnit::VectorUnit(const sc_core::sc_module_name& name, const ChipSpec& chip,
                       CompletionSink& sink)
    : sc_module(name), chip_(chip), sink_(sink) {
  SC_METHOD(end_due);
  sensitive << endings_.event();
  dont_initialize();
}

void VectorUnit::issue(const VectorWork& work, Ticket ticket) {
  const Clock clock(chip_.clock);
  const Cycles duration(static_cast<int64_t>(std::ceil(vector_cycles(chip_, work))) +
                        chip_.vector.loop_cycles);
  free_ = std::max(free_, cycle_now(clock)) + duration;
  endings_.add(clock.edge(free_), ticket);
}

void VectorUnit::end_due() {
  Kernel::guarded([this] { endings_.take_due([this](Ticket ticket) { sink_.complete(ticket); }); });
}

}  // namespace tpusim
