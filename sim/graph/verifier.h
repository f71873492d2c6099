#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

/// Checks what every pass relies on and must preserve. Throws std::logic_error, which names the
/// operator, since only a fault of the simulator's own can break it.
void verify(const Graph& graph);

}  // namespace tpusim
