// What follows the backward pass: the exchange of gradients, and the update of the weights.
#pragma once

#include <vector>

#include "models/link/link_spec.h"
#include "sim/compiler/passes/options.h"

namespace tpusim {

struct Learned {
  TensorId weight = -1;
  TensorId gradient = -1;
};

/// A batch norm's running mean or variance, and the batch's moments that it follows.
struct RunningStatistic {
  TensorId average = -1;
  TensorId moments = -1;
};

/// Sums the gradients over the replicas: in one all-reduce at the end or, where the links overlap
/// the backward pass, in one for each bucket as it fills.
void add_exchange(Graph& graph, const std::vector<Learned>& learned, const LinkSpec& link);

void add_update(Graph& graph, const std::vector<Learned>& learned,
                const std::vector<RunningStatistic>& running, const CompileOptions& options);

}  // namespace tpusim
