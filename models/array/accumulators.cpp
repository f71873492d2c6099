#include "models/array/accumulators.h"

#include <bit>
#include <cmath>
#include <limits>

namespace tpusim {
namespace {

void store(const FoldTiles& fold, bool integer, int64_t index, int64_t col, float result) {
  if (index >= fold.south.length || col >= fold.south.wires) {
    return;
  }
  float& target = fold.south.values.at(index, col);
  if (integer) {
    const uint32_t before = fold.adds ? std::bit_cast<uint32_t>(target) : 0;
    target = std::bit_cast<float>(before + std::bit_cast<uint32_t>(result));
    return;
  }
  const float sum = fold.adds ? target + result : result;
  // The sign and payload of a computed NaN depend on the host and on the order of the operands.
  target = std::isnan(sum) ? std::numeric_limits<float>::quiet_NaN() : sum;
}

}  // namespace

Accumulators::Accumulators(const MxuSpec& mxu)
    : rows_(mxu.rows), sums_stay_(loop_mapping(mxu.dataflow).sums_stay()), columns_(mxu.cols) {}

void Accumulators::expect(const Wave& wave) { waves_.push_back(wave); }

bool Accumulators::collect(std::span<const GridOutputs> grids) {
  // The arrays run in lockstep, so the valid bits of one stand for all.
  const std::vector<uint8_t>& valid = grids.front().valid;
  for (int64_t col = 0; col < std::ssize(columns_); ++col) {
    if (valid[col] == 0) {
      continue;
    }
    Cursor& cursor = columns_[col];
    const Wave& wave = waves_[cursor.wave];
    const GridOutputs* grid = grids.data();
    for (const FoldTiles& fold : wave.folds) {
      store(fold, !is_floating(wave.type), cursor.sum, col, (grid++)->south[col]);
    }
    if (++cursor.sum == (sums_stay_ ? rows_ : wave.steps)) {
      cursor = {.wave = cursor.wave + 1};
    }
  }
  return columns_.back().wave > 0 && retire_wave();
}

/// Forgets the oldest wave, and returns whether it was the last of its block.
bool Accumulators::retire_wave() {
  const bool closes_block = waves_.front().closes_block;
  waves_.pop_front();
  for (Cursor& cursor : columns_) {
    --cursor.wave;
  }
  return closes_block;
}

}  // namespace tpusim
