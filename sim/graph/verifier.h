// What the compiler relies on in an operator that GraphBuilder did not make.
#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

/// Checks the operator's inputs, labels, windows, groups and axes, and that its output has the
/// shape that they give. Its function must be of its kind. Throws InputError without a place.
void check_operator(const Graph& graph, const Operator& op);

}  // namespace tpusim
