// Lets a host that embeds the simulator, such as Python, stop long work.
#pragma once

namespace tpusim {

/// Sets the function that long work on this thread calls periodically. It throws to stop the work.
/// Null removes it.
void set_interrupt_check(void (*check)());

void poll_interrupt();

}  // namespace tpusim
