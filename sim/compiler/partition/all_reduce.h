// An all-reduce over a torus of chips, as one replica sees it.
#pragma once

#include <vector>

#include "models/chip/command.h"

namespace tpusim {

/// A reduce-scatter along each of the torus's rings in turn, and then an all-gather back along
/// each. Every replica sends 2 (N - 1) / N of the bytes in all. None of the commands is awaited.
std::vector<Send> all_reduce(Bytes bytes, int64_t replicas, const LinkSpec& link);

}  // namespace tpusim
