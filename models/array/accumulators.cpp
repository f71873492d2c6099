#include "models/array/accumulators.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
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

bool Accumulators::collect_steady(std::span<const std::vector<GridOutputs>> cycles) {
  const int64_t cols = std::ssize(columns_);
  const Cursor first = columns_.front();
  const int64_t end = first.sum + std::ssize(cycles);
  if (cycles.size() == 1 || sums_stay_ || first.wave >= std::ssize(waves_)) {
    return false;
  }
  const Wave& wave = waves_[first.wave];
  const auto is_all_valid = [](const std::vector<GridOutputs>& grids) {
    return std::memchr(grids.front().valid.data(), 0, grids.front().valid.size()) == nullptr;
  };
  if (end >= wave.steps || mxu_.sum_type(is_floating(wave.type)) != SumType::Float32 ||
      !std::ranges::all_of(cycles, is_all_valid)) {
    return false;
  }
  for (int64_t col = 0; col < cols; ++col) {
    if (columns_[col].wave != first.wave || columns_[col].sum != first.sum - col) {
      return false;
    }
  }
  for (size_t array = 0; array < wave.folds.size(); ++array) {
    const bool adds = wave.folds[array].adds;
    std::array<const float*, kMaxCyclesPerStep> results{};
    std::ranges::transform(cycles, results.begin(),
                           [&](const auto& grids) { return grids[array].south.data(); });
    wave.folds[array].south.for_each_on_diagonals(
        first.sum, end, [&](float& target, int64_t col, int64_t cycle) {
          target = add_floats(adds ? target : 0.0F, results[cycle][col]);
        });
  }
  for (Cursor& cursor : columns_) {
    cursor.sum += std::ssize(cycles);
  }
  return true;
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
