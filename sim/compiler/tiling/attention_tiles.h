// What one step of flash attention asks of each unit, and the search for its tiles.
#pragma once

#include <vector>
#include "models/chip/command.h"
#include "sim/compiler/tiling/nest_search.h"

namespace tpusim {

/// With two buffers, a step's second products follow the next step's first, so three steps hold
/// VMEM.
constexpr int64_t attention_slots(int64_t buffers) { return buffers == 2 ? 3 : 1; }

struct AttentionStep {
  /// A step's work, in order: `before` is the matmuls that give the scores and their gradients,
  /// `between` is the vector work, and `after` is the matmuls that add to the outer tile's sums.
  std::vector<Multiply> before;
  VectorWork between;
  std::vector<Multiply> after;
  /// The VMEM taken by the scores and by the sums.
  Bytes scores;
  Bytes sums;
};

AttentionStep attention_step(const AttentionTask& task, const ChipConfig& chip, int64_t groups,
                             int64_t queries, int64_t keys);

/// The inner tiles that an outer tile needs.
TokenRange inner_tiles(const AttentionTask& task, const AxisValues& tile, int64_t outer_tile);

void search_attention(const AttentionTask& task, const ChipConfig& chip, const CostGuide& guide,
                      const TilingPin& pin, Shortlist& shortlist);

}  // namespace tpusim
