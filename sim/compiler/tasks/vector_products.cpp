#include "sim/compiler/tasks/vector_products.h"

#include "sim/compiler/tasks/task.h"

namespace tpusim {

// Each lane keeps a square of 8 x 8 sums in its registers. For each k it loads 16 operands, in four
// instructions that take the place of products, and does 64 multiply-adds.
VectorWork product_work(const MatrixBlock& block) {
  constexpr int64_t kProductsPerOperand = 4;
  constexpr int64_t kProductsPerLoad = 16;
  const int64_t products =
      checked_mul(checked_mul(block.groups * block.taps, block.k), checked_mul(block.m, block.n));
  return {.alu = checked_add(products, products / kProductsPerLoad),
          .loads = bytes_of(block.type, ceil_div(products, kProductsPerOperand))};
}

TilersChip::TilersChip(const ChipConfig& chip, const Task& task) : chip_(chip) {
  const LoopNest* nest = task.loops();
  if (nest == nullptr || !chip.hardware.mxu.leaves_to_vector(nest->type)) {
    return;
  }
  ChipConfig& changed = changed_.emplace(chip);
  MxuSpec& mxu = changed.hardware.mxu;
  mxu = {.count = chip.hardware.vector_macs_per_cycle(), .rows = 1, .cols = 1};
  mxu.rate[nest->type] = 1;
  changed.compiler.pack_groups = changed.compiler.swap_operands = false;
}

}  // namespace tpusim
