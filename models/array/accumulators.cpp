#include "models/array/accumulators.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tpusim {
namespace {

float add_integers(float before, float result) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(before) + std::bit_cast<uint32_t>(result));
}

float add_floats(float before, float result) {
  const float sum = before + result;
  // The sign and payload of a computed NaN depend on the host and on the order of the operands.
  if (std::isnan(sum)) [[unlikely]] {
    return std::numeric_limits<float>::quiet_NaN();
  }
  return sum;
}

}  // namespace

Accumulators::Accumulators(const MxuSpec& mxu)
    : mxu_(mxu), sums_stay_(loop_mapping(mxu.dataflow).sums_stay()), columns_(mxu.cols) {}

void Accumulators::expect(const Wave& wave) { waves_.push_back(wave); }

bool Accumulators::collect(std::span<const GridOutputs> grids) {
  const int64_t cols = std::ssize(columns_);
  // A wave's sums leave the columns from west to east, so the columns that are on the same wave are
  // adjacent.
  for (int64_t begin = 0, end = 0; begin < cols; begin = end) {
    const int64_t wave = columns_[begin].wave;
    while (end < cols && columns_[end].wave == wave) {
      ++end;
    }
    if (wave < std::ssize(waves_)) {
      collect_columns(waves_[wave], begin, end, grids);
    }
  }
  return columns_.back().wave > 0 && retire_wave();
}

void Accumulators::collect_columns(const Wave& wave, int64_t begin, int64_t end,
                                   std::span<const GridOutputs> grids) {
  // The arrays run in lockstep, so the valid bits of one stand for all.
  const uint8_t* valid = grids.front().valid.data();
  const SumType type = mxu_.sum_type(is_floating(wave.type));
  for (size_t array = 0; array < wave.folds.size(); ++array) {
    const EdgeTile<float> tile = wave.folds[array].south;
    const bool adds = wave.folds[array].adds;
    const float* results = grids[array].south.data();
    tile.prefetch(columns_[begin].sum + begin);
    const auto add_all = [&, cursors = columns_.data(),
                          last = std::min(end, tile.wires)](auto add) {
      for (int64_t col = begin; col < last; ++col) {
        if (const int64_t sum = cursors[col].sum; valid[col] != 0 && sum < tile.length) {
          float& target = tile.values.at(sum, col);
          target = add(adds ? target : 0.0F, results[col]);
        }
      }
    };
    if (type == SumType::Float32) {
      add_all([](float before, float result) { return add_floats(before, result); });
    } else {
      add_all([type](float before, float result) {
        return narrow_sum(type, (is_floating(type) ? add_floats : add_integers)(before, result));
      });
    }
  }
  const int64_t sums = sums_stay_ ? mxu_.rows : wave.steps;
  for (int64_t col = begin; col < end; ++col) {
    if (Cursor& cursor = columns_[col]; valid[col] != 0 && ++cursor.sum == sums) {
      cursor = {.wave = cursor.wave + 1};
    }
  }
}

/// Removes the oldest wave, and returns whether it was the last wave of its block.
bool Accumulators::retire_wave() {
  const bool closes_block = waves_.front().closes_block;
  waves_.pop_front();
  for (Cursor& cursor : columns_) {
    --cursor.wave;
  }
  return closes_block;
}

}  // namespace tpusim
