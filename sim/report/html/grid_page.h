// A page that steps through the PE grids, cycle by cycle.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/array/grid_observer.h"
#include "models/array/matrix_block.h"
#include "models/array/mxu_spec.h"
#include "models/numerics/data_type.h"

namespace tpusim {

/// Over all arrays. The page holds every register of every cycle, so these two bound its size.
inline constexpr int64_t kMaxPagePes = 256;
inline constexpr int64_t kMaxPageCycles = 512;

/// Records the registers. Throws InputError, saying how to shrink the run, past either limit.
class GridPage : public GridObserver {
 public:
  /// `type` is what the arrays multiply.
  GridPage(const MxuSpec& mxu, DataType type);

  /// Call it before the run. The sums must last until that ends.
  void watch(const MatrixBlock& product);

  void on_cycle(const GridSnapshot& snapshot) override;

  /// Call it after the run, with the finished sums row by row.
  [[nodiscard]] std::string format(std::string_view workload, std::string_view chip,
                                   std::span<const double> sums) const;

 private:
  [[nodiscard]] std::string format_array(const GridSnapshot& snapshot, int64_t array) const;

  /// Those of the sums that are shown which have changed since the last call.
  std::string format_arrivals();

  MatrixBlock product_;
  std::string operands_;
  /// The bits of the sums that are shown.
  std::vector<uint32_t> seen_;
  MxuSpec mxu_;
  DataType type_;
  /// At an `mxu.rate` of n, each array counts as n.
  int64_t arrays_;
  /// A JSON object a cycle.
  std::vector<std::string> frames_;
};

}  // namespace tpusim
