// What the replicas of a data-parallel step send one another, as one of them sees it.
#pragma once

#include <vector>

#include "models/link/link_spec.h"
#include "sim/compiler/training/training.h"

namespace tpusim {

/// Sums the gradients over the replicas: in one all-reduce at the end or, where the links overlap
/// the backward pass, in one for each bucket as it fills. Throws InputError if there is no link.
void add_exchange(Graph& graph, const std::vector<Learned>& learned, const CompileOptions& options,
                  const LinkSpec& link);

/// A reduce-scatter along each of the torus's rings in turn, and then an all-gather back along
/// each. Every replica sends 2 (N - 1) / N of the bytes in all. None of the commands is awaited.
std::vector<Send> all_reduce(Bytes bytes, int64_t replicas, const LinkSpec& link);

}  // namespace tpusim
