// What can be said of a model's nodes before any shape is known.
#pragma once

#include <vector>

#include "sim/workload/onnx/model.h"

namespace tpusim::onnx {

/// The nodes that the outputs need, in order.
std::vector<const Node*> live_nodes(const Body& body);

/// Throws one InputError that lists every live operator that is not modelled.
void check_modelled(const Model& model);

}  // namespace tpusim::onnx
