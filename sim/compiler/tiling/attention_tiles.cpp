#include "sim/compiler/tiling/attention_tiles.h"

#include <algorithm>
#include <bit>
#include "models/array/wave_timing.h"
#include "models/chip/matrix_feed.h"
#include "sim/compiler/tiling/tiling.h"

namespace tpusim {

namespace {

using enum AttentionTask::Loop;

/// The cycles for which a block holds the arrays, and its fill and drain.
std::pair<double, double> time_block(const ChipSpec& chip, const MatrixBlock& block) {
  const FoldPlan plan = plan_folds(chip.mxu, block);
  const WaveTiming timing = wave_timing(chip.mxu, plan, feed_period(chip, block, plan));
  return {real(plan.waves) * timing.period.real(), (timing.alone(1) - timing.period).real()};
}

/// The matmul for a block, with its operands swapped if that is faster.
Multiply product(const AttentionTask& task, const ChipConfig& chip, const BlockSize& size) {
  MatrixBlock block = make_block(chip, task.nest, size, /*swapped=*/false);
  if (chip.compiler.swap_operands) {
    const MatrixBlock swapped = make_block(chip, task.nest, size, /*swapped=*/true);
    block = time_block(chip.hardware, swapped) < time_block(chip.hardware, block) ? swapped : block;
  }
  return {block, Payload::Activations, Payload::Activations};
}

/// Candidate tile sizes, from the whole extent down by powers of two.
std::vector<int64_t> tile_sizes(int64_t extent, int64_t least, int64_t pinned) {
  std::vector<int64_t> sizes{pinned > 0 ? std::min(pinned, extent) : extent};
  for (auto size = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(extent - 1)));
       pinned == 0 && size >= least; size /= 2) {
    sizes.push_back(size);
  }
  return sizes;
}

class AttentionSearch {
 public:
  AttentionSearch(const AttentionTask& task, const ChipConfig& chip, const CostGuide& guide,
                  Shortlist& shortlist)
      : task_(task),
        chip_(chip),
        guide_(guide),
        shortlist_(shortlist),
        outer_(task.keys_are_outer() ? Keys : Queries),
        inner_(task.keys_are_outer() ? Queries : Keys) {}

  void try_tile(const AxisValues& tile, const TilingPin& pin) {
    // Too many to run, and so not worth counting.
    constexpr int64_t kMostOuterTiles = 1 << 20;
    const AttentionStep step =
        attention_step(task_, chip_, tile[Groups], tile[Queries], tile[Keys]);
    const VmemSpec& vmem = chip_.hardware.vmem;
    const auto tiles = [&](size_t axis) { return ceil_div(extent(axis), tile[axis]); };
    const auto slot = [&](size_t axis) {
      return side(axis).buffer_bytes(tile[Groups] * tile[axis], extent(Groups) * extent(axis));
    };
    const auto room = [&](int64_t steps, int64_t buffers) {
      return (vmem.room_for(Payload::Activations,
                            slot(Queries) + slot(Keys) + task_.terms.buffer_bytes(1, steps)) +
              vmem.room_for(Payload::WriteBack, step.scores + step.sums)) *
             std::min(steps, attention_slots(buffers));
    };
    int64_t steps = tiles(outer_) * tiles(inner_);
    if (task_.attrs.mask && tiles(outer_) <= kMostOuterTiles) {
      steps = 0;
      for (int64_t outer = 0; outer < tiles(outer_); ++outer) {
        const auto [begin, end] = inner_tiles(task_, tile, outer);
        steps += end - begin;
      }
    }
    steps *= tiles(Groups);
    for (const int64_t buffers : {2, 1}) {
      if (pin.buffers.value_or(buffers) == buffers && shortlist_.fits(room(steps, buffers))) {
        const Pipeline pipeline = pipeline_of(step, steps, buffers, tiles(Groups) * tiles(outer_),
                                              tiles(Groups) * tiles(inner_));
        shortlist_.offer({.tile = tile,
                          .buffers = buffers,
                          .steps = steps,
                          .scratch = room(steps, buffers),
                          .estimated_cycles = forecast_cycles(pipeline),
                          .demand = demand_of(pipeline)});
        return;
      }
    }
  }

 private:
  [[nodiscard]] int64_t extent(size_t axis) const { return task_.nest.axes[axis].extent; }
  [[nodiscard]] const Stage& side(size_t axis) const {
    return axis == Keys ? task_.keys : task_.queries;
  }

  [[nodiscard]] Pipeline pipeline_of(const AttentionStep& step, int64_t steps, int64_t buffers,
                                     int64_t outer_tiles, int64_t inner_tiles) const {
    Pipeline pipeline{.steps = real(steps),
                      .buffers = real(buffers),
                      .latency = guide_.latency(),
                      .serial = chip_.compiler.serial_steps};
    for (const std::vector<Multiply>* products : {&step.before, &step.after}) {
      double fill = 0;
      for (const Multiply& multiply : *products) {
        const auto [busy, own_fill] = time_block(chip_.hardware, multiply.block);
        pipeline.block += busy;
        fill = own_fill;
      }
      pipeline.fill += fill;
    }
    const TileLoad outer = Stage{.reads = side(outer_).reads}.load(guide_, outer_tiles);
    const TileLoad result =
        Stage{.writes = side(outer_).writes, .work = side(outer_).work}.load(guide_, outer_tiles);
    const TileLoad inner = Stage{.reads = side(inner_).reads}.load(guide_, inner_tiles) +
                           task_.terms.load(guide_, steps) +
                           TileLoad{.vector = guide_.vector(step.between) + guide_.loop_cycles()};
    pipeline.lhs = {outer, outer, real(outer_tiles)};
    pipeline.rhs = {inner, inner, real(steps)};
    pipeline.out = {result, result, real(outer_tiles)};
    return pipeline;
  }

  const AttentionTask& task_;
  const ChipConfig& chip_;
  const CostGuide& guide_;
  Shortlist& shortlist_;
  size_t outer_;
  size_t inner_;
};

}  // namespace

AttentionStep attention_step(const AttentionTask& task, const ChipConfig& chip, int64_t groups,
                             int64_t queries, int64_t keys) {
  const AttentionAttrs& attrs = task.attrs;
  const bool forward = attrs.form == AttentionForm::Forward;
  const int64_t rows = attrs.heads * queries;
  const auto [outer, inner] = task.keys_are_outer() ? std::pair(keys, rows) : std::pair(rows, keys);

  AttentionStep step;
  step.before = {product(task, chip, {{{groups, outer, inner, attrs.depth}}})};
  if (!forward) {
    step.before.push_back(product(task, chip, {{{groups, outer, inner, attrs.value_depth}}}));
  }
  int64_t width = 0;
  for (const auto& [size, is_found] :
       {std::pair{attrs.value_depth, attrs.form != AttentionForm::QueryGradient},
        {attrs.depth, !forward}}) {
    if (is_found) {
      step.after.push_back(product(task, chip, {{{groups, outer, size, inner}}}));
      width += size;
    }
  }

  // Forward, a pass over the scores finds each row's maximum, and another subtracts it,
  // exponentiates and sums. Backward, one pass over the scores and their gradients subtracts twice,
  // exponentiates and multiplies. Then each result is packed, and the sums so far are scaled and
  // added to.
  constexpr int64_t kOpsOnScore = 4;
  constexpr int64_t kOpsOnSum = 2;
  const VectorSpec& unit = chip.hardware.vector;
  const int64_t scores = groups * round_up(rows, unit.sublanes) * round_up(keys, unit.lanes);
  const int64_t sums = groups * outer * width;
  const Bytes packed = bytes_of(task.nest.type, scores * std::ssize(step.after));
  step.between = {.alu = scores * (attrs.on_scores.alu + kOpsOnScore + std::ssize(step.after)) +
                         sums * kOpsOnSum,
                  .transcendental = scores * (attrs.on_scores.transcendental + 1),
                  .cross_lane = forward ? 2 * groups * rows * unit.lanes : 0,
                  .loads = Bytes(2 * (scores + sums) * kAccumulatorBytes),
                  .stores = packed + Bytes(sums * kAccumulatorBytes)};
  step.between += task.keys_are_outer()
                      ? task.queries.work.share(groups * queries, attrs.groups * attrs.queries)
                      : task.keys.work.share(groups * keys, attrs.groups * attrs.keys);
  step.scores = Bytes(groups * rows * keys * std::ssize(step.before) * kAccumulatorBytes);
  step.sums = Bytes(sums * kAccumulatorBytes);
  return step;
}

TokenRange inner_tiles(const AttentionTask& task, const AxisValues& tile, int64_t outer_tile) {
  const bool of_keys = task.keys_are_outer();
  const int64_t size = tile[of_keys ? Keys : Queries];
  const TokenRange own{outer_tile * size, std::min((outer_tile + 1) * size,
                                                   of_keys ? task.attrs.keys : task.attrs.queries)};
  const TokenRange other = of_keys ? task.attrs.queries_of(own) : task.attrs.keys_of(own);
  const int64_t inner = tile[of_keys ? Queries : Keys];
  return {other.begin / inner, ceil_div(other.end, inner)};
}

void search_attention(const AttentionTask& task, const ChipConfig& chip, const CostGuide& guide,
                      const TilingPin& pin, Shortlist& shortlist) {
  const AttentionAttrs& attrs = task.attrs;
  AttentionSearch search(task, chip, guide, shortlist);
  // Tiles that are narrower than the array are a last resort.
  for (const int64_t least :
       {std::min(chip.hardware.mxu.rows, chip.hardware.vector.lanes), int64_t{1}}) {
    for (const int64_t queries :
         tile_sizes(attrs.queries, ceil_div(least, attrs.heads), pin.tile[Queries])) {
      for (const int64_t keys : tile_sizes(attrs.keys, least, pin.tile[Keys])) {
        for (const int64_t groups : tile_sizes(attrs.groups, 1, pin.tile[Groups])) {
          search.try_tile({groups, attrs.heads, queries, keys}, pin);
        }
      }
    }
    if (shortlist.any_fits()) {
      return;
    }
  }
}

}  // namespace tpusim
