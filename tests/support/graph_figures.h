#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

inline int64_t macs(const Graph& graph) {
  int64_t sum = 0;
  for (const Operator& op : graph.operators) {
    sum += useful_macs(graph, op);
  }
  return sum;
}

/// The shape that the last operator gives.
inline Shape result(const Graph& graph) {
  return graph.tensor(graph.operators.back().result()).shape;
}

}  // namespace tpusim
