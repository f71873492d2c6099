#pragma once

#include <deque>
#include <span>
#include <vector>

#include "models/array/fold_tiles.h"
#include "models/array/grid_ports.h"

namespace tpusim {

/// The accumulators below a core's PE grids. They do not track time: each column
/// counts the valid sums that leave it, and that count says where the next sum belongs.
class Accumulators {
 public:
  explicit Accumulators(const MxuSpec& mxu);

  void expect(const Wave& wave);

  /// Takes this cycle's outputs of every grid. Returns whether a block's last sum was among them.
  bool collect(std::span<const GridOutputs> grids);

  /// Takes the outputs of several cycles at once, if in all of them every column gives an fp32 sum
  /// of the same wave, and none its last. Otherwise it takes nothing, and returns false.
  bool collect_steady(std::span<const std::vector<GridOutputs>> cycles);

 private:
  struct Cursor {
    int64_t wave = 0;  ///< An index into `waves_`
    int64_t sum = 0;
  };

  void collect_columns(const Wave& wave, int64_t begin, int64_t end,
                       std::span<const GridOutputs> grids);
  bool retire_wave();

  MxuSpec mxu_;
  bool sums_stay_;
  std::deque<Wave> waves_;
  std::vector<Cursor> columns_;
};

}  // namespace tpusim
