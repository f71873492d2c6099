// Lets a host that embeds the simulator, such as Python, stop long work.
#pragma once

namespace tpusim {

/// `check` is called now and then from long work, and throws to end it. Null for none.
void set_interrupt_check(void (*check)());

void poll_interrupt();

}  // namespace tpusim
