// The search over the tilings of a matmul or a convolution.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <optional>
#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/tiling/tiling.h"

namespace tpusim {

/// What a tiling must have. A size of 0 along an axis leaves it open.
struct TilingPin {
  AxisValues tile{};
  std::optional<Side> outer;
  PerSide<std::optional<Hold>> hold;
  std::optional<bool> swapped;
  std::optional<int64_t> buffers;
  std::optional<int64_t> steps;
  /// No tile is smaller than the array, whatever the buffers are.
  bool whole_folds = false;
};

/// The best tilings that a search has met so far.
class Shortlist {
 public:
  /// Keeps the best `length` tilings that fit in `capacity` and have forecasts below `ceiling`.
  Shortlist(const Room& capacity, size_t length,
            double ceiling = std::numeric_limits<double>::infinity())
      : capacity_(capacity), length_(length), ceiling_(ceiling) {}

  bool fits(const Room& footprint) {
    const bool does = footprint.fits_in(capacity_);
    any_fits_ |= does;
    const auto excess = [&](const Room& room) { return most(room - capacity_, {}).total(); };
    if (!any_fits_ && (!nearest_ || excess(footprint) < excess(*nearest_))) {
      nearest_ = footprint;
    }
    return does;
  }

  /// A tiling with a forecast above this would not get on the list.
  [[nodiscard]] double bar() const { return ceiling_; }

  /// Of two that tie, the one offered first is better.
  void offer(const Tiling& tiling) {
    if (tiling.estimated_cycles >= bar()) {
      return;
    }
    const auto better = [](const Tiling& a, const Tiling& b) { return score(a) < score(b); };
    tilings_.insert(std::upper_bound(tilings_.begin(), tilings_.end(), tiling, better), tiling);
    tilings_.resize(std::min(tilings_.size(), length_));
    if (tilings_.size() == length_) {
      ceiling_ = std::min(ceiling_, score(tilings_.back()));
    }
  }

  [[nodiscard]] const std::vector<Tiling>& tilings() const { return tilings_; }
  [[nodiscard]] const Room& capacity() const { return capacity_; }
  [[nodiscard]] bool any_fits() const { return any_fits_; }
  /// If no tiling fits, the footprint that comes closest to fitting.
  [[nodiscard]] const std::optional<Room>& nearest() const { return nearest_; }

 private:
  /// Twice the steps take twice as long to simulate, so they must gain something.
  static constexpr double kGainForTwiceTheSteps = 0.001;

  static double score(const Tiling& tiling) {
    return tiling.estimated_cycles *
           (1 + kGainForTwiceTheSteps * std::log2(static_cast<double>(tiling.steps)));
  }

  Room capacity_;
  size_t length_;
  double ceiling_;
  std::vector<Tiling> tilings_;
  bool any_fits_ = false;
  std::optional<Room> nearest_;
};

/// Which tilings a search considers, from the narrowest set to the widest.
enum class TilingScope : uint8_t {
  MoveOnce,    ///< Tilings that load no byte twice
  WholeFolds,  ///< Tilings whose tiles are multiples of the array
  BelowArray,
};

/// Offers the shortlist every tiling that could get on it.
void search_nest(const MatrixTask& task, const ChipConfig& chip, const CostGuide& guide,
                 TilingScope scope, const TilingPin& pin, Shortlist& shortlist);

/// Offers the shortlist the tilings of any kind of task, run on one of `cores` cores that share
/// HBM. If all the data that the task copies fits in VMEM at once, only tilings that move each byte
/// once are considered.
void search_tilings(const Task& task, int64_t cores, const ChipConfig& chip, Shortlist& shortlist,
                    const TilingPin& pin = {});

}  // namespace tpusim
