#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

/// For a convolution and the elementwise work after it, such as batch norm and an activation, saves
/// only the first tensor that the backward pass needs. Each backward kernel recomputes the later
/// tensors from the saved one, as XLA's kernels do.
void redo_after_convolutions(Graph& graph);

}  // namespace tpusim
