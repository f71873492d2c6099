// Finds the stored vectors of a batch norm that an exporter wrote out as in inference.
#pragma once

#include <vector>

#include "sim/graph/recognition/cone.h"

namespace tpusim {

/// The stored tensors, other than scalars, that a tensor is computed from.
std::vector<TensorId> stored_sources(const Graph& graph, const ConeFinder& cones, TensorId id);

/// The stored vectors behind a cone's side inputs, starting with the variance; none without one.
std::vector<TensorId> stored_vectors(const Graph& graph, const ConeFinder& cones, const Cone& cone);

/// Gives a batch norm its axes and its four vectors. Returns false if the cone's do not suit it.
bool complete_batch_norm(Graph& graph, const ConeFinder& cones, const Cone& cone, Operator& whole);

}  // namespace tpusim
