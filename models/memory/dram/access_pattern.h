#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "models/base/units.h"

namespace tpusim {

/// The HBM side of a DMA descriptor: a contiguous run, repeated at nested strides.
struct AccessPattern {
  struct Level {
    int64_t count = 1;
    int64_t stride = 0;

    bool operator==(const Level&) const = default;
  };
  static constexpr int kMaxLevels = 4;

  /// Addresses past the memory's capacity wrap.
  uint64_t address = 0;
  Bytes run;
  /// Innermost first; the first `depth` are in use.
  std::array<Level, kMaxLevels> levels{};
  int depth = 0;

  /// Repeats the whole pattern `count` times at `stride`. The repeat is merged into the run or the
  /// outermost level if it continues that exactly. Past kMaxLevels, extra repeats continue at the
  /// outermost stride.
  void repeat(int64_t count, int64_t stride) {
    if (count == 1) {
      return;
    }
    if (depth == 0 && stride == run.count()) {
      run = run * count;
    } else if (depth == kMaxLevels || (depth > 0 && stride == top().count * top().stride)) {
      top().count *= count;
    } else {
      levels[static_cast<size_t>(depth++)] = {count, stride};
    }
  }

  [[nodiscard]] int64_t runs() const {
    int64_t count = 1;
    for (const Level& level : levels) {
      count *= level.count;
    }
    return count;
  }

  [[nodiscard]] Bytes bytes() const { return run * runs(); }

  bool operator==(const AccessPattern&) const = default;

 private:
  Level& top() { return levels[static_cast<size_t>(depth - 1)]; }
};

}  // namespace tpusim
