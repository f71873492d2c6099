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

/// The limits on a page: the PEs in all arrays, and the cycles. The page holds every register in
/// every cycle, so these two bound its size.
inline constexpr int64_t kMaxPagePes = 256;
inline constexpr int64_t kMaxPageCycles = 512;

/// Records the PEs' registers in each cycle. Beyond either limit it throws InputError, with a
/// message that says how to shrink the run.
class GridPage : public GridObserver {
 public:
  /// `type` is the type that the arrays multiply.
  GridPage(const MxuSpec& mxu, DataType type);

  /// Call this before the run. The product's sums must stay alive until the run ends.
  void watch(const MatrixBlock& product);

  void on_cycle(const GridSnapshot& snapshot) override;

  /// Returns the page. Call this after the run, with the finished sums row by row.
  [[nodiscard]] std::string format(std::string_view workload, std::string_view chip,
                                   std::span<const double> sums) const;

 private:
  [[nodiscard]] std::string format_array(const GridSnapshot& snapshot, int64_t array) const;

  /// The displayed sums that have changed since the last call, as a JSON list.
  std::string format_arrivals();

  MatrixBlock product_;
  std::string operands_;
  /// The bits of each displayed sum, as format_arrivals() last saw them.
  std::vector<uint32_t> seen_;
  MxuSpec mxu_;
  DataType type_;
  /// The number of grids. At an `mxu.rate` of n, each array is simulated as n grids.
  int64_t arrays_;
  /// One JSON object for each cycle.
  std::vector<std::string> frames_;
};

}  // namespace tpusim
