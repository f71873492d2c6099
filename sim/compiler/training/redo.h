#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

/// Of a convolution and the elementwise work behind it, such as batch norm and an activation, keeps
/// only the first tensor that the backward pass needs. Each backward kernel makes the later ones
/// again from it, as XLA's do.
void redo_after_convolutions(Graph& graph);

}  // namespace tpusim
