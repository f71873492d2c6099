#include "sim/compiler/nests/grids.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "sim/compiler/nests/blocks.h"
#include "sim/compiler/nests/tile_candidates.h"

namespace tpusim {
namespace {

constexpr size_t kGridsTiled = 2;
/// The share of a hidden unit's time that counts in an estimate, since overlap is never perfect.
constexpr double kShareExposed = 0.1;

class GridSearch {
 public:
  GridSearch(const LoopNest& nest, const ChipSpec& chip)
      : nest_(nest),
        chip_(chip),
        sizes_(nest.extents()),
        // The sums of a square tile take half of VMEM.
        tile_side_(std::sqrt(chip.vmem.capacity.real() / 2 / real(nest.sum_bytes))) {
    for (const Side side : kSides) {
      bytes_[side] = nest.operands[side].bytes().real();
    }
    divide(0, chip.cores);
  }

  [[nodiscard]] std::vector<Cut> best() const {
    std::vector<Cut> cuts;
    for (const auto& [cycles, sizes] : best_) {
      cuts.push_back(make_grid(nest_, sizes));
    }
    return cuts;
  }

 private:
  void divide(size_t axis, int64_t cores) {
    if (axis == nest_.axes.size()) {
      offer();
      return;
    }
    const int64_t extent = nest_.axes[axis].extent;
    const int64_t most = may_divide(nest_, axis) ? std::min(cores, extent) : 1;
    for (int64_t parts = 1; parts <= most; ++parts) {
      sizes_[axis] = ceil_div(extent, parts);
      if (ceil_div(extent, sizes_[axis]) == parts) {
        divide(axis + 1, cores / parts);
      }
    }
  }

  void offer() {
    if (const double cycles = estimate();
        best_.size() < kGridsTiled || cycles < best_.rbegin()->first) {
      best_.emplace(cycles, sizes_);
    }
    if (best_.size() > kGridsTiled) {
      best_.erase(std::prev(best_.end()));
    }
  }

  /// The time of the busiest of the cores, shared memory and HBM.
  [[nodiscard]] double estimate() const {
    PerRole<double> size{{1, 1, 1, 1}};
    PerRole<double> share{{1, 1, 1, 1}};
    double parts = 1;
    // An image's part is wider than its share by the windows that reach across its edges.
    double halo = 1;
    for (size_t i = 0; i < nest_.axes.size(); ++i) {
      const auto [extent, role, kind] = nest_.axes[i];
      size[role] *= real(sizes_[i]);
      share[role] *= real(sizes_[i]) / real(extent);
      parts *= real(ceil_div(extent, sizes_[i]));
      if (kind == Axis::Kind::Position && sizes_[i] < extent) {
        halo *= 1 + real(nest_.axes[i + 1].extent - 1) / real(sizes_[i]);
      }
    }
    double products = 1;
    for (const Role role : kRoles) {
      const double tile = real(nest_.library_tile[role]);
      products *= std::ceil(size[role] / tile) * tile;
    }
    const double lhs = bytes_[Side::Lhs] * std::ceil(size[Role::N] / tile_side_);
    const double rhs = bytes_[Side::Rhs] * std::ceil(size[Role::M] / tile_side_);
    const double loaded =
        share[Role::Group] * share[Role::K] * (lhs * halo * share[Role::M] + rhs * share[Role::N]);
    const double stored = bytes_[Side::Out] * share[Role::Group] * share[Role::M] * share[Role::N];
    const CmemSpec shared = chip_.shared_memory();
    const std::array cycles{
        products / chip_.macs_per_cycle(nest_.type),
        std::max(parts * (loaded / shared.read_bandwidth.bytes_per_cycle(chip_.clock) +
                          stored / shared.write_bandwidth.bytes_per_cycle(chip_.clock)),
                 (loaded + stored) / chip_.noc.bandwidth.bytes_per_cycle(chip_.clock)),
        (lhs + rhs + bytes_[Side::Out]) / chip_.hbm.bandwidth.real() * chip_.clock.real()};
    return std::ranges::max(cycles) + kShareExposed * (cycles[0] + cycles[1] + cycles[2]);
  }

  const LoopNest& nest_;
  const ChipSpec& chip_;
  AxisValues sizes_;
  double tile_side_;
  PerSide<double> bytes_;
  /// By their estimates. Of grids that tie, only the first is kept.
  std::map<double, AxisValues> best_;
};

}  // namespace

bool may_divide(const LoopNest& nest, size_t axis) {
  const auto [extent, role, kind] = nest.axes[axis];
  return (role != Role::K || nest.splits_k) && kind != Axis::Kind::Tap &&
         !is_group_feature(nest, axis) && !nest.unsplit[axis];
}

Cut make_grid(const LoopNest& nest, const AxisValues& sizes) {
  Cut cut{.grid = sizes};
  for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
    cut.parts = checked_mul(cut.parts, ceil_div(nest.axes[axis].extent, sizes[axis]));
  }
  return cut;
}

std::vector<Cut> promising_grids(const LoopNest& nest, const ChipSpec& chip) {
  return GridSearch(nest, chip).best();
}

}  // namespace tpusim
