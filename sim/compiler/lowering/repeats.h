// What a compiled program does more than once.
#pragma once

#include <span>
#include <vector>

#include "sim/compiler/kernels/layer.h"

namespace tpusim {

/// For each layer, the first whose commands do the same work, wherever its tensors lie.
std::vector<size_t> first_of_kind(std::span<const Layer> layers);

/// Layers from `begin` up to `end`, each of which is like the one `period` before it: in its work,
/// in what it waits for and in what it prefetches.
struct RepeatedBlocks {
  size_t begin = 0;
  size_t end = 0;
  size_t period = 1;

  bool operator==(const RepeatedBlocks&) const = default;
};

/// In order, each of at least four periods. `kinds` is from first_of_kind().
std::vector<RepeatedBlocks> find_repeated_blocks(std::span<const Layer> layers,
                                                 std::span<const size_t> kinds);

}  // namespace tpusim
