// Flash attention. The arrays find the next tile's scores while the vector unit turns this tile's
// into weights:
//
//   Load     | q k0 v0 | k1 v1 | k2 v2 |         | k3 v3 |
//   Matrix             | scores 0 | scores 1 | mix 0 | scores 2 | mix 1 |
//   Prepare                       | softmax 0 | softmax 1 |     | softmax 2 |
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "models/array/wave_timing.h"
#include "models/base/integer.h"
#include "models/chip/matrix_feed.h"
#include "sim/compiler/kernels/kernels.h"
#include "sim/compiler/nests/blocks.h"
#include "sim/compiler/tasks/vector_cost.h"

namespace tpusim {
namespace {

/// Flash attention, or one of its gradients. An outer loop runs over the tiles of the queries, or
/// of the keys for their gradient, and an inner one over the tiles of the other side that are not
/// masked.
struct FlashAttention {
  /// The axes of the nest, which has no operands.
  enum Loop : uint8_t { Groups, Heads, Queries, Keys };

  LoopNest nest;
  AttentionAttrs attrs;
  /// What moves, and what the vector unit does, for all the queries, keys and scores.
  Stage queries;
  Stage keys;
  Stage terms;

  [[nodiscard]] bool keys_are_outer() const { return attrs.form == AttentionForm::KeyGradient; }
  [[nodiscard]] size_t outer() const { return keys_are_outer() ? Keys : Queries; }
  [[nodiscard]] size_t inner() const { return keys_are_outer() ? Queries : Keys; }
};

using enum FlashAttention::Loop;

/// With two buffers, a step's second products follow the next step's first, so three steps hold
/// VMEM.
constexpr int64_t attention_slots(int64_t buffers) { return buffers == 2 ? 3 : 1; }

struct AttentionStep {
  /// A step's work, in order: `before` is the matmuls that give the scores and their gradients,
  /// `between` is the vector work, and `after` is the matmuls that add to the outer tile's sums.
  std::vector<Multiply> before;
  VectorWork between;
  std::vector<Multiply> after;
  /// The VMEM taken by the scores and by the sums.
  Bytes scores;
  Bytes sums;
};

/// The cycles for which a block holds the arrays, and its fill and drain.
std::pair<double, double> time_block(const ChipSpec& chip, const MatrixBlock& block) {
  const FoldPlan plan = plan_folds(chip.mxu, block);
  const WaveTiming timing = fed_wave_timing(chip, block, plan);
  return {real(plan.waves) * timing.period.real(), (timing.alone(1) - timing.period).real()};
}

/// The matmul for a block, with its operands swapped if that is faster.
Multiply product(const FlashAttention& attention, const ChipConfig& chip, const BlockSize& size) {
  MatrixBlock block = make_block(chip, attention.nest, size, /*swapped=*/false);
  if (chip.compiler.swap_operands) {
    const MatrixBlock swapped = make_block(chip, attention.nest, size, /*swapped=*/true);
    block = time_block(chip.hardware, swapped) < time_block(chip.hardware, block) ? swapped : block;
  }
  return {block, Payload::Activations, Payload::Activations};
}

AttentionStep attention_step(const FlashAttention& attention, const ChipConfig& chip,
                             int64_t groups, int64_t queries, int64_t keys) {
  const AttentionAttrs& attrs = attention.attrs;
  const bool forward = attrs.form == AttentionForm::Forward;
  const int64_t rows = attrs.heads * queries;
  const auto [outer, inner] =
      attention.keys_are_outer() ? std::pair(keys, rows) : std::pair(rows, keys);

  AttentionStep step;
  step.before = {product(attention, chip, {{{groups, outer, inner, attrs.depth}}})};
  if (!forward) {
    step.before.push_back(product(attention, chip, {{{groups, outer, inner, attrs.value_depth}}}));
  }
  int64_t width = 0;
  for (const auto& [size, is_found] :
       {std::pair{attrs.value_depth, attrs.form != AttentionForm::QueryGradient},
        {attrs.depth, !forward}}) {
    if (is_found) {
      step.after.push_back(product(attention, chip, {{{groups, outer, size, inner}}}));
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
  const Bytes packed = bytes_of(attention.nest.type, scores * std::ssize(step.after));
  step.between = {.alu = scores * (attrs.on_scores.alu + kOpsOnScore + std::ssize(step.after)) +
                         sums * kOpsOnSum,
                  .transcendental = scores * (attrs.on_scores.transcendental + 1),
                  .cross_lane = forward ? 2 * groups * rows * unit.lanes : 0,
                  .loads = Bytes(2 * (scores + sums) * kAccumulatorBytes),
                  .stores = packed + Bytes(sums * kAccumulatorBytes)};
  step.between += attention.keys_are_outer()
                      ? attention.queries.work.share(groups * queries, attrs.groups * attrs.queries)
                      : attention.keys.work.share(groups * keys, attrs.groups * attrs.keys);
  step.scores = Bytes(groups * rows * keys * std::ssize(step.before) * kAccumulatorBytes);
  step.sums = Bytes(sums * kAccumulatorBytes);
  return step;
}

/// The inner tiles that an outer tile needs.
TokenRange inner_tiles(const FlashAttention& attention, const AxisValues& tile,
                       int64_t outer_tile) {
  const bool of_keys = attention.keys_are_outer();
  const int64_t size = tile[of_keys ? Keys : Queries];
  const TokenRange own{
      outer_tile * size,
      std::min((outer_tile + 1) * size, of_keys ? attention.attrs.keys : attention.attrs.queries)};
  const TokenRange other = of_keys ? attention.attrs.queries_of(own) : attention.attrs.keys_of(own);
  const int64_t inner = tile[of_keys ? Queries : Keys];
  return {other.begin / inner, ceil_div(other.end, inner)};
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
  AttentionSearch(const FlashAttention& attention, const ChipConfig& chip, const CostGuide& guide,
                  Shortlist& shortlist)
      : attention_(attention),
        chip_(chip),
        guide_(guide),
        shortlist_(shortlist),
        outer_(attention.outer()),
        inner_(attention.inner()) {}

  void try_tile(const AxisValues& tile, const TilingPin& pin) {
    // A tiling with more outer tiles than this is too slow to run, so its mask is not counted.
    constexpr int64_t kMostOuterTiles = 1 << 20;
    const AttentionStep step =
        attention_step(attention_, chip_, tile[Groups], tile[Queries], tile[Keys]);
    const VmemSpec& vmem = chip_.hardware.vmem;
    const auto tiles = [&](size_t axis) { return ceil_div(extent(axis), tile[axis]); };
    const auto slot = [&](size_t axis) {
      return side(axis).buffer_bytes(tile[Groups] * tile[axis], extent(Groups) * extent(axis));
    };
    const auto room = [&](int64_t steps, int64_t buffers) {
      return (vmem.room_for(Payload::Activations,
                            slot(Queries) + slot(Keys) + attention_.terms.buffer_bytes(1, steps)) +
              vmem.room_for(Payload::WriteBack, step.scores + step.sums)) *
             std::min(steps, attention_slots(buffers));
    };
    int64_t steps = tiles(outer_) * tiles(inner_);
    if (attention_.attrs.mask && tiles(outer_) <= kMostOuterTiles) {
      steps = 0;
      for (int64_t outer = 0; outer < tiles(outer_); ++outer) {
        const auto [begin, end] = inner_tiles(attention_, tile, outer);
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
  [[nodiscard]] int64_t extent(size_t axis) const { return attention_.nest.axes[axis].extent; }
  [[nodiscard]] const Stage& side(size_t axis) const {
    return axis == Keys ? attention_.keys : attention_.queries;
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
                           attention_.terms.load(guide_, steps) +
                           TileLoad{.vector = guide_.vector(step.between) + guide_.loop_cycles()};
    pipeline.lhs = {outer, outer, real(outer_tiles)};
    pipeline.rhs = {inner, inner, real(steps)};
    pipeline.out = {result, result, real(outer_tiles)};
    return pipeline;
  }

  const FlashAttention& attention_;
  const ChipConfig& chip_;
  const CostGuide& guide_;
  Shortlist& shortlist_;
  size_t outer_;
  size_t inner_;
};

class AttentionLowering {
 public:
  AttentionLowering(const FlashAttention& attention, const Tiling& tiling, const ChipConfig& chip,
                    KernelBuilder& builder)
      : attention_(attention),
        tiling_(tiling),
        chip_(chip),
        builder_(builder),
        outer_(attention.outer()),
        inner_(attention.inner()),
        is_pipelined_(tiling.buffers == 2 && !chip.compiler.serial_steps),
        slot_free_(builder.semaphore("slot_free", attention_slots(tiling.buffers))),
        weights_ready_(builder.semaphore("weights_ready", 0)) {
    const int64_t slots = std::min(tiling.steps, attention_slots(tiling.buffers));
    const AxisValues& tile = tiling.tile;
    const auto ring = [&](const char* name, const Stage& streams, size_t axis) {
      const Bytes bytes =
          streams.buffer_bytes(tile[Groups] * tile[axis], extent(Groups) * extent(axis));
      return builder.ring(name, Payload::Activations, bytes * slots, slots);
    };
    outer_tiles_ = ring("outer", {.reads = side(outer_).reads}, outer_);
    inner_tiles_ = ring("inner", {.reads = side(inner_).reads}, inner_);
    results_ = ring("results", {.writes = side(outer_).writes}, outer_);
    terms_ = builder.rings("terms", {attention.terms, tiling.steps}, slots).reads;
    const AttentionStep step =
        attention_step(attention, chip, tile[Groups], tile[Queries], tile[Keys]);
    scores_ = builder.ring("scores", Payload::WriteBack, step.scores * slots, slots);
    sums_ = builder.ring("sums", Payload::WriteBack, step.sums * slots, slots);
  }

  void lower() {
    // For each outer tile: its first inner tile, its last, the last of the outer tile before, and
    // what to add to an inner tile's number to get its step within the group.
    std::vector<int64_t> firsts;
    std::vector<int64_t> lasts;
    std::vector<int64_t> step_offsets;
    int64_t group_steps = 0;
    for (int64_t outer = 0; outer < tiles(outer_); ++outer) {
      const auto [begin, end] = inner_tiles(attention_, tiling_.tile, outer);
      firsts.push_back(begin);
      lasts.push_back(end - 1);
      step_offsets.push_back(group_steps - begin);
      group_steps += end - begin;
    }
    std::vector<int64_t> lasts_before{2 * lasts[0] - lasts[std::min<size_t>(1, lasts.size() - 1)]};
    lasts_before.insert(lasts_before.end(), lasts.begin(), lasts.end() - 1);
    const auto last_step_of = [&](const Affine& group) {
      return Step{group, tiles(outer_) - 1, lasts.back(), (group + 1) * group_steps - 1};
    };

    builder_.repeat("group", 0, tiles(Groups), [&](const Affine& group) {
      builder_.repeat(name(outer_), 0, tiles(outer_), [&](const Affine& outer) {
        const Affine first = builder_.look_up("first", firsts, outer);
        const Affine last = builder_.look_up("last", lasts, outer);
        const Affine offset = builder_.look_up("step_offset", step_offsets, outer);
        builder_.repeat(name(inner_), first, last + 1, [&](const Affine& inner) {
          const Step step{group, outer, inner, group * group_steps + offset + inner};
          builder_.step(step.number, [&] {
            score(step, first);
            if (!is_pipelined_) {
              mix(step, ir::equal(inner, last));
              return;
            }
            builder_.when({ir::at_least(inner, first + 1)}, [&] {
              mix({group, outer, inner - 1, step.number - 1}, ir::equal(0, 1));
            });
            builder_.when({ir::equal(inner, first), ir::at_least(outer, 1)}, [&] {
              const Affine last_before = builder_.look_up("last_before", lasts_before, outer);
              mix({group, outer - 1, last_before, step.number - 1}, {});
            });
            builder_.when({ir::equal(inner, first), ir::equal(outer, 0), ir::at_least(group, 1)},
                          [&] { mix(last_step_of(group - 1), {}); });
          });
        });
      });
    });
    if (is_pipelined_) {
      mix(last_step_of(tiles(Groups) - 1), {});
    }
  }

 private:
  /// The tiles of one step, and the number of steps before it.
  struct Step {
    Affine group;
    Affine outer;
    Affine inner;
    Affine number;
  };

  [[nodiscard]] static const char* name(size_t axis) { return axis == Keys ? "key" : "query"; }
  [[nodiscard]] int64_t extent(size_t axis) const { return attention_.nest.axes[axis].extent; }
  [[nodiscard]] int64_t tiles(size_t axis) const {
    return ceil_div(extent(axis), tiling_.tile[axis]);
  }
  [[nodiscard]] const Stage& side(size_t axis) const {
    return axis == Keys ? attention_.keys : attention_.queries;
  }
  [[nodiscard]] Affine outer_slot(const Step& step) const {
    return step.group * tiles(outer_) + step.outer;
  }

  /// Calls `body` with the sizes of the step's tiles of groups and of one side's tokens.
  template <typename Body>
  void by_size(const Step& step, size_t axis, const Body& body) {
    builder_.by_tile_size(step.group, extent(Groups), tiling_.tile[Groups], [&](int64_t groups) {
      builder_.by_tile_size(axis == outer_ ? step.outer : step.inner, extent(axis),
                            tiling_.tile[axis], [&](int64_t tokens) { body(groups, tokens); });
    });
  }

  /// Calls `body` with the work of the step.
  template <typename Body>
  void by_work(const Step& step, const Body& body) {
    by_size(step, outer_, [&](int64_t groups, int64_t outer) {
      builder_.by_tile_size(step.inner, extent(inner_), tiling_.tile[inner_], [&](int64_t inner) {
        body(attention_step(attention_, chip_, groups, outer_ == Queries ? outer : inner,
                            outer_ == Keys ? outer : inner));
      });
    });
  }

  /// Each token of each group has an equal share of a side's streams.
  void copy_tile(const std::vector<Stream>& streams, const Step& step, size_t axis,
                 const Places& place, const After& after) {
    by_size(step, axis, [&](int64_t groups, int64_t tokens) {
      for (const Stream& stream : streams) {
        const auto bytes = [&](int64_t count) {
          return std::max<int64_t>(
              1, mul_div(stream.bytes.count(), count, extent(Groups) * extent(axis)));
        };
        const Affine& index = axis == outer_ ? step.outer : step.inner;
        builder_.copy(stream, {.run = Bytes(bytes(groups * tokens))},
                      step.group * bytes(tiling_.tile[Groups] * extent(axis)) +
                          index * bytes(groups * tiling_.tile[axis]),
                      place, after);
      }
    });
  }

  [[nodiscard]] Places inner_operands(const Step& step) const {
    return inner_tiles_[step.number] + builder_.in_place(side(inner_).reads);
  }

  /// The first half of a step: its loads, its scores, and the weights that they give.
  void score(const Step& step, const Affine& first) {
    const Places outer = outer_tiles_[outer_slot(step)];
    const Places scores = scores_[step.number];
    builder_.acquire(slot_free_);
    builder_.when({ir::equal(step.inner, first)},
                  [&] { copy_tile(side(outer_).reads, step, outer_, outer, slot_free_); });
    copy_tile(side(inner_).reads, step, inner_, inner_tiles_[step.number], slot_free_);
    builder_.copy_pieces(attention_.terms.reads, step.number, tiling_.steps, terms_[step.number],
                         slot_free_);
    by_work(step, [&](const AttentionStep& work) {
      After earlier_step = is_pipelined_ ? After() : After{Queue::Matrix, Queue::Finish};
      for (const Multiply& multiply : work.before) {
        builder_.operation({ir::Product{multiply}, Queue::Matrix,
                            builder_.loads() | slot_free_ | std::exchange(earlier_step, {}),
                            outer + builder_.in_place(side(outer_).reads) + inner_operands(step),
                            scores});
      }
      builder_.read_pieces({work.between, Queue::Prepare, {Queue::Matrix}, scores, scores},
                           attention_.terms.reads, step.number, terms_[step.number]);
    });
    builder_.release(weights_ready_, {Queue::Prepare});
  }

  /// The second half of a step: it adds to the outer tile's sums, and stores them if `is_last`.
  void mix(const Step& step, const ir::Condition& is_last) {
    const Places sums = sums_[outer_slot(step)];
    builder_.acquire(weights_ready_);
    by_work(step, [&](const AttentionStep& work) {
      for (const Multiply& multiply : work.after) {
        builder_.operation({ir::Product{multiply}, Queue::Matrix, weights_ready_,
                            scores_[step.number] + inner_operands(step), sums});
      }
    });
    builder_.when({is_last}, [&] {
      const Stage& stage = side(outer_);
      const Places result = results_[outer_slot(step)];
      by_size(step, outer_, [&](int64_t groups, int64_t tokens) {
        builder_.operation({stage.work.share(groups * tokens, extent(Groups) * extent(outer_)),
                            Queue::Finish,
                            {Queue::Matrix},
                            sums,
                            result + builder_.in_place(stage.writes)});
      });
      copy_tile(stage.writes, step, outer_, result, {Queue::Finish});
    });
    builder_.release(slot_free_, {Queue::Matrix, Queue::Finish, Queue::Store});
  }

  const FlashAttention& attention_;
  const Tiling& tiling_;
  const ChipConfig& chip_;
  KernelBuilder& builder_;
  size_t outer_;
  size_t inner_;
  bool is_pipelined_;
  SemaphoreId slot_free_;
  SemaphoreId weights_ready_;
  SlotRing outer_tiles_;
  SlotRing inner_tiles_;
  SlotRing results_;
  SlotRing terms_;
  SlotRing scores_;
  SlotRing sums_;
};

class AttentionTask final : public Task {
 public:
  explicit AttentionTask(FlashAttention attention) : attention_(std::move(attention)) {}

  [[nodiscard]] std::shared_ptr<Task> clone() const override {
    return std::make_shared<AttentionTask>(*this);
  }
  [[nodiscard]] bool same_work(const Task& task) const override {
    const auto* other = dynamic_cast<const AttentionTask*>(&task);
    return other != nullptr && attention_.nest == other->attention_.nest &&
           attention_.attrs == other->attention_.attrs &&
           std::ranges::all_of(kStages, [&](auto stage) {
             return (attention_.*stage).same_work(other->attention_.*stage);
           });
  }
  void visit_streams(const StreamVisitor& visit) const override {
    for (const auto stage : kStages) {
      for_each_stream(attention_.*stage, visit);
    }
  }
  void edit_streams(const StreamEditor& edit) override {
    for (const auto stage : kStages) {
      for_each_stream(attention_.*stage, edit);
    }
  }
  [[nodiscard]] const LoopNest* loops() const override { return &attention_.nest; }

  /// Cores that share the heads of a group each read all of the group's keys.
  void narrow(const Cut& cut, int64_t index) override {
    auto& [nest, attrs, queries, keys, terms] = attention_;
    const auto [from, to] = cut.range(nest, index);
    const int64_t whole = std::exchange(nest.axes[cut.axis].extent, to - from);
    (cut.axis == Groups ? attrs.groups : attrs.heads) = to - from;
    queries = queries.share(from, to, whole);
    terms = terms.share(from, to, whole);
    if (cut.axis == Groups) {
      keys = keys.share(from, to, whole);
    }
  }

  /// Tiles of tokens are dealt out in turn, so a core that shares a head with others sees the mean
  /// number of unmasked tokens of the other side.
  void narrow_to_grid(const Cut& cut) override {
    auto& [nest, attrs, queries, keys, terms] = attention_;
    const AxisValues whole = nest.extents();
    AxisValues own = cut.grid.value();
    if (attrs.mask && (own[Queries] < whole[Queries] || own[Keys] < whole[Keys])) {
      AttentionAttrs unmasked = attrs;
      unmasked.mask.reset();
      int64_t& inner = own[attention_.inner()];
      inner = std::max<int64_t>(1, mul_div(inner, attrs.useful_macs(), unmasked.useful_macs()));
      attrs = unmasked;
    }
    const std::array extents{&attrs.groups, &attrs.heads, &attrs.queries, &attrs.keys};
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      nest.axes[axis].extent = *extents[axis] = own[axis];
      terms = terms.first_of_all(own[axis], whole[axis]);
      queries = axis == Keys ? queries : queries.first_of_all(own[axis], whole[axis]);
      keys = axis == Keys || axis == Groups ? keys.first_of_all(own[axis], whole[axis]) : keys;
    }
  }

  void search_tilings(const TilingSearch& request) const override {
    const auto& [chip, guide, pin, shortlist, earlier] = request;
    const AttentionAttrs& attrs = attention_.attrs;
    AttentionSearch search(attention_, chip, guide, shortlist);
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

  void lower(const Tiling& tiling, const PerSide<Bytes>& /*prefetched*/, const ChipConfig& chip,
             KernelBuilder& builder) const override {
    AttentionLowering(attention_, tiling, chip, builder).lower();
  }

  [[nodiscard]] std::string describe(const Tiling& tiling) const override {
    return fmt::format("{} groups, {} queries, {} keys, {}", tiling.tile[Groups],
                       tiling.tile[Queries], tiling.tile[Keys], Task::describe(tiling));
  }

 private:
  static constexpr std::array kStages{&FlashAttention::queries, &FlashAttention::keys,
                                      &FlashAttention::terms};

  FlashAttention attention_;
};

}  // namespace

TaskPtr make_attention_task(const TaskSource& source) {
  const Operator& op = source.main();
  if (op.kind() != OpKind::Attention) {
    return nullptr;
  }
  const FusedGroup& group = source.group();
  FlashAttention attention{.attrs = op.as<AttentionAttrs>()};
  const AttentionAttrs& attrs = attention.attrs;
  attention.nest.axes = {{attrs.groups, Role::Group},
                         {attrs.heads, Role::M},
                         {attrs.queries, Role::M},
                         {attrs.keys, Role::N}};
  const bool lockstep = source.chip.hardware.lockstep;
  attention.nest.unsplit.set(Heads, attention.keys_are_outer())
      .set(attention.outer(), !lockstep)
      .set(attention.inner(), !lockstep || attrs.queries > 1);
  const std::span<const TensorId> operands = std::span(op.inputs).subspan(
      op.is_gradient ? 1 : 0, op.inputs.size() - (op.is_gradient ? 3 : 0));
  choose_arithmetic(source, attention.nest, op, operands[0], operands[1]);

  const auto among = [&](std::span<const TensorId> ids, TensorId storage) {
    return std::ranges::any_of(
        ids, [&](TensorId id) { return source.placements[id].storage == storage; });
  };
  for (const TensorRead& read : group.reads) {
    const bool is_term = among(operands.subspan(3), read.tensor);
    Stage& side = among(operands.subspan(1, 2), read.tensor)
                      ? attention.keys
                      : (is_term ? attention.terms : attention.queries);
    const Stream& stream = side.reads.emplace_back(read_stream(source, read));
    if (!is_term && !source.chip.hardware.mxu.takes(stream.type, attention.nest.type)) {
      side.work += load_work(stream.bytes, stream.type, source.chip.hardware.vector);
      side.work +=
          store_work(bytes_of(attention.nest.type, source.placements[read.tensor].elements),
                     attention.nest.type, source.chip.hardware.vector);
    }
  }
  const Stage written = vector_stage(source, {}, {}, group.writes);
  Stage& outer = attention.keys_are_outer() ? attention.keys : attention.queries;
  outer.writes = written.writes;
  outer.work += written.work;
  return std::make_shared<AttentionTask>(std::move(attention));
}

}  // namespace tpusim
