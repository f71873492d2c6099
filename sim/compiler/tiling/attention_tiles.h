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
  /// Those that give the scores, and their gradients; then the vector unit; then those that add to
  /// the outer tile's sums.
  std::vector<Multiply> before;
  VectorWork between;
  std::vector<Multiply> after;
  /// In VMEM.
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
