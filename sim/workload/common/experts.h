// A mixture of experts: a router, two gathers, and matmuls that are grouped by expert.
#pragma once

#include <string>
#include <vector>
#include "sim/workload/common/transformer.h"

namespace tpusim {

struct Experts {
  int64_t count = 1;
  /// Those that each token goes to.
  int64_t chosen = 1;
  /// Of each. With a bias, the router has one too.
  FeedForward feed_forward;
  /// Of the experts that every token goes to, together; 0 for none.
  int64_t shared_hidden = 0;
  /// A learned gate weighs their result.
  bool shared_gate = false;
};

/// The tokens that each expert gets, when each token picks `chosen` of them at random.
std::vector<int64_t> route(int64_t tokens, int64_t count, int64_t chosen, uint64_t seed);

TensorId add_experts(GraphBuilder& builder, const std::string& name, TensorId x,
                     const Experts& experts);

}  // namespace tpusim
