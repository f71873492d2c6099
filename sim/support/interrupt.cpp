#include "sim/support/interrupt.h"

namespace tpusim {
namespace {

thread_local void (*interrupt_check)() = nullptr;

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void poll_interrupt() {
  if (interrupt_check != nullptr) {
    interrupt_check();
  }
}

}  // namespace tpusim
