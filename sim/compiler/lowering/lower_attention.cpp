// Flash attention. The arrays find the next tile's scores while the vector unit turns this tile's
// into weights:
//
//   Load     | q k0 v0 | k1 v1 | k2 v2 |         | k3 v3 |
//   Matrix             | scores 0 | scores 1 | mix 0 | scores 2 | mix 1 |
//   Prepare                       | softmax 0 | softmax 1 |     | softmax 2 |
#include <algorithm>

#include "models/base/integer.h"
#include "sim/compiler/lowering/lower_tasks.h"
#include "sim/compiler/tiling/attention_tiles.h"

namespace tpusim {
namespace {

using enum AttentionTask::Loop;

class AttentionLowering {
 public:
  AttentionLowering(const AttentionTask& task, const Tiling& tiling, const ChipConfig& chip,
                    KernelBuilder& builder)
      : task_(task),
        tiling_(tiling),
        chip_(chip),
        builder_(builder),
        outer_(task.keys_are_outer() ? Keys : Queries),
        inner_(task.keys_are_outer() ? Queries : Keys),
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
    terms_ = builder.rings("terms", {task.terms, tiling.steps}, slots).reads;
    const AttentionStep step = attention_step(task, chip, tile[Groups], tile[Queries], tile[Keys]);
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
      const auto [begin, end] = inner_tiles(task_, tiling_.tile, outer);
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
  [[nodiscard]] int64_t extent(size_t axis) const { return task_.nest.axes[axis].extent; }
  [[nodiscard]] int64_t tiles(size_t axis) const {
    return ceil_div(extent(axis), tiling_.tile[axis]);
  }
  [[nodiscard]] const Stage& side(size_t axis) const {
    return axis == Keys ? task_.keys : task_.queries;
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
        body(attention_step(task_, chip_, groups, outer_ == Queries ? outer : inner,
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
    builder_.copy_pieces(task_.terms.reads, step.number, tiling_.steps, terms_[step.number],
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
                           task_.terms.reads, step.number, terms_[step.number]);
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

  const AttentionTask& task_;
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

}  // namespace

void lower_attention(const AttentionTask& task, const Tiling& tiling, const ChipConfig& chip,
                     KernelBuilder& builder) {
  AttentionLowering(task, tiling, chip, builder).lower();
}

}  // namespace tpusim
