#include <algorithm>

#include "models/base/integer.h"
#include "sim/compiler/kernels/operand_tile.h"
#include "sim/compiler/tiling/tile_candidates.h"
#include "sim/compiler/tiling/tiling.h"

namespace tpusim {
namespace {

/// Vector work on less than this for each core is over before a second core would help.
constexpr Bytes kLeastStreamed{64 << 10};

Stage part_of(const Stage& stage, int64_t from, int64_t to, int64_t whole) {
  Stage part{.work = stage.work.share(to - from, whole)};
  for (const auto member : {&Stage::reads, &Stage::writes}) {
    for (const Stream& stream : stage.*member) {
      if (const AccessPattern piece = stream.piece(from, to, whole).pattern; piece.run > Bytes(0)) {
        (part.*member).push_back({piece.address, piece.run, stream.payload, stream.type});
      }
    }
  }
  return part;
}

bool indexes(Role role, Side side) {
  return role == Role::Group || side == Side::Out || role == own_role(side);
}

struct Cut {
  size_t axis = 0;
  /// Of the axis, for each core but the last.
  int64_t size = 0;
};

/// The arrays' time falls by whole folds, and each core reads the operand that the cut leaves
/// whole.
std::optional<Cut> best_cut(const MatrixTask& task, const ChipSpec& chip) {
  const LoopNest& nest = task.nest;
  const PerRole<int64_t> total = block_size(nest, nest.extents()).of;
  const CostGuide guide(chip, 1);
  const auto cycles = [&](const PerRole<int64_t>& size, std::optional<Role> cut) {
    double folds = real(size[Role::Group]) / real(chip.mxu.count);
    for (const Role role : {Role::M, Role::N, Role::K}) {
      folds *= real(ceil_div(size[role], chip.mxu.rows));
    }
    Bytes bytes;
    double vector = 0;
    for (const Side side : kSides) {
      bytes += nest.operands[side].bytes() * (cut && !indexes(*cut, side) ? chip.cores : 1);
      const double share = cut && indexes(*cut, side) ? real(size[*cut]) / real(total[*cut]) : 1;
      vector += share * guide.vector(task.stages[side].work);
    }
    return guide.untiled(vector + folds * real(chip.mxu.rows), bytes);
  };
  std::optional<Cut> best;
  double least = cycles(total, std::nullopt);
  for (size_t i = 0; i < nest.axes.size(); ++i) {
    const Axis& axis = nest.axes[i];
    const int64_t size = round_up(ceil_div(axis.extent, chip.cores), layout_grain(nest, i));
    if (axis.role == Role::K || axis.kind == Axis::Kind::Tap || is_group_feature(nest, i) ||
        size >= axis.extent) {
      continue;
    }
    PerRole<int64_t> part = total;
    part[axis.role] = total[axis.role] / axis.extent * size;
    if (const double forecast = cycles(part, axis.role); forecast < least) {
      least = forecast;
      best = Cut{i, size};
    }
  }
  return best;
}

MatrixTask cut_nest(const MatrixTask& whole, size_t axis, int64_t from, int64_t to) {
  const auto [extent, role, kind] = whole.nest.axes[axis];
  MatrixTask task = whole;
  const PerSide<uint64_t> offsets = narrow_nest(task.nest, axis, from, to);
  for (const Side side : kSides) {
    task.tensors[side].address += offsets[side];
    if (indexes(role, side)) {
      task.stages[side] = part_of(whole.stages[side], from, to, extent);
    }
  }
  if (whole.on_vector_unit) {
    task.on_vector_unit = part_of(*whole.on_vector_unit, from, to, extent);
  }
  if (whole.values.present()) {
    const auto [row, col] = role == Role::M ? std::pair<int64_t, int64_t>(from, 0)
                                            : std::pair<int64_t, int64_t>(0, from);
    task.values = {whole.values.lhs.from(row, 0), whole.values.rhs.from(0, col),
                   whole.values.sums.from(row, col)};
  }
  return task;
}

void split(Layer& layer, const ChipSpec& chip) {
  std::vector<CoreTask> parts;
  if (const MatrixTask* whole = layer.matrix()) {
    const std::optional<Cut> cut = best_cut(*whole, chip);
    const int64_t extent = cut ? whole->nest.axes[cut->axis].extent : 0;
    for (int64_t from = 0; from < extent; from += cut->size) {
      parts.push_back({cut_nest(*whole, cut->axis, from, std::min(extent, from + cut->size))});
    }
  } else if (const auto* stage = std::get_if<Stage>(&layer.cores[0].task);
             stage && stage->streamed_bytes() >= kLeastStreamed * chip.cores) {
    for (int64_t core = 0; core < chip.cores; ++core) {
      parts.push_back({part_of(*stage, core, core + 1, chip.cores)});
    }
  }
  if (!parts.empty()) {
    layer.cores = std::move(parts);
  }
}

}  // namespace

void split_among_cores(std::vector<Layer>& layers, const ChipSpec& chip) {
  for (size_t i = 0; chip.cores > 1 && i < layers.size(); ++i) {
    split(layers[i], chip);
  }
}

}  // namespace tpusim
