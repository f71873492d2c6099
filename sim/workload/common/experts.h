// A mixture of experts: a router, two gathers, and matmuls that are grouped by expert.
#pragma once

#include <string>

#include "sim/workload/common/transformer.h"

namespace tpusim {

struct Experts {
  int64_t count = 1;
  /// The number of experts to which each token goes.
  int64_t chosen = 1;
  /// The feed-forward network of each expert. If it has a bias, the router has one too.
  FeedForward feed_forward;
  /// The total hidden features of the shared experts, to which every token goes; 0 if there are
  /// none.
  int64_t shared_hidden = 0;
  /// A learned gate scales the shared experts' result.
  bool shared_gate = false;
};

TensorId add_experts(GraphBuilder& builder, const std::string& name, TensorId x,
                     const Experts& experts);

}  // namespace tpusim
