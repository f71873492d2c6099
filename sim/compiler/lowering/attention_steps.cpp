// The arrays find the next tile's scores while the vector unit turns this one's into weights:
//
//   Load     | q k0 v0 | k1 v1 | k2 v2 |         | k3 v3 |
//   Matrix             | scores 0 | scores 1 | mix 0 | scores 2 | mix 1 |
//   Prepare                       | softmax 0 | softmax 1 |     | softmax 2 |
#include <algorithm>
#include <map>
#include <utility>
#include "models/array/fold_plan.h"
#include "models/base/integer.h"
#include "sim/compiler/lowering/lowering.h"
#include "sim/compiler/tiling/attention_tiles.h"

namespace tpusim {

namespace {

using enum AttentionTask::Loop;

class AttentionSteps : public TaskSteps {
 public:
  AttentionSteps(const AttentionTask& task, const Tiling& tiling, const ChipConfig& chip)
      : task_(task),
        tiling_(tiling),
        chip_(chip),
        outer_(task.keys_are_outer() ? Keys : Queries),
        inner_(task.keys_are_outer() ? Queries : Keys),
        is_pipelined_(tiling.buffers == 2 && !chip.compiler.serial_steps),
        done_(attention_slots(tiling.buffers)),
        range_(inner_tiles(task, tiling.tile, 0)) {
    at_[inner_] = range_.begin;
  }

  void write_next(CommandWriter& writer) override {
    Tail tail = write_head(writer);
    if (waiting_) {
      write_tail(writer, *std::exchange(waiting_, std::nullopt));
    }
    ++written_;
    if (++step_ < tiling_.steps && is_pipelined_) {
      waiting_ = std::move(tail);
    } else {
      write_tail(writer, tail);
    }
    advance();
  }

  [[nodiscard]] std::optional<Iteration> iteration() const override {
    const auto is_edge = [&](size_t axis) { return size(axis) < tiling_.tile[axis] ? 1U : 0U; };
    if (at_[inner_] > range_.begin) {
      return Iteration{0, at_[inner_] - range_.begin, range_.end - 1 - at_[inner_], 1,
                       2 * is_edge(Groups) + is_edge(outer_)};
    }
    // Under a mask, the outer tiles each have their own number of steps.
    if (at_[outer_] > 0 && !task_.attrs.mask) {
      return Iteration{1, at_[outer_], tiles(outer_) - 1 - at_[outer_], tiles(inner_),
                       is_edge(Groups)};
    }
    if (at_[outer_] == 0 && at_[Groups] > 0) {
      return Iteration{2, at_[Groups], tiles(Groups) - 1 - at_[Groups],
                       tiling_.steps / tiles(Groups)};
    }
    return std::nullopt;
  }

  Bytes skip(int64_t iterations) override {
    const Iteration next = iteration().value();
    at_[std::array<size_t, 3>{inner_, outer_, Groups}[next.loop]] += iterations;
    step_ += iterations * next.steps;
    return {};
  }

  void count(Accesses& accesses) const override {
    count_reads(accesses, task_.terms, {0, 1, 1});
    // By the sizes of their tiles of groups, queries and keys.
    std::map<std::array<int64_t, 3>, int64_t> steps;
    AttentionSteps walk(task_, tiling_, chip_);
    for (AxisValues& at = walk.at_; at[Groups] < tiles(Groups); walk.advance()) {
      const auto sizes = [&] {
        return std::array{walk.size(Groups), walk.size(Queries), walk.size(Keys)};
      };
      Place inner = walk.place(inner_);
      steps[sizes()] += walk.range_.end - 1 - at[inner_];
      at[inner_] = walk.range_.end - 1;
      ++steps[sizes()];
      inner.to = walk.place(inner_).to;
      count_reads(accesses, side(inner_), inner);
      const Place outer = walk.place(outer_);
      count_stage(accesses, side(outer_).share(outer.from, outer.to, outer.whole), 1);
    }
    for (const auto& [sizes, times] : steps) {
      const AttentionStep step = attention_step(task_, chip_, sizes[0], sizes[1], sizes[2]);
      count_times(accesses, times, step.between);
      for (const std::vector<Multiply>* products : {&step.before, &step.after}) {
        for (const Multiply& product : *products) {
          count_times(accesses, times, product, chip_.hardware.mxu,
                      plan_folds(chip_.hardware.mxu, product.block));
        }
      }
    }
  }

 private:
  /// Where a tile lies among all the tokens of its side.
  struct Place {
    int64_t from, to, whole;
  };

  /// The second half of a step.
  struct Tail {
    int64_t step;
    std::vector<Multiply> products;
    Semaphores weights_ready;
    Room held;
    /// If it is the last of its outer tile.
    std::optional<Place> result;
  };

  [[nodiscard]] int64_t extent(size_t axis) const { return task_.nest.axes[axis].extent; }
  [[nodiscard]] int64_t tiles(size_t axis) const {
    return ceil_div(extent(axis), tiling_.tile[axis]);
  }
  [[nodiscard]] int64_t first(size_t axis) const { return at_[axis] * tiling_.tile[axis]; }
  [[nodiscard]] int64_t size(size_t axis) const {
    return std::min(tiling_.tile[axis], extent(axis) - first(axis));
  }
  [[nodiscard]] const Stage& side(size_t axis) const {
    return axis == Keys ? task_.keys : task_.queries;
  }
  Semaphores& done(int64_t step) { return done_[step % std::ssize(done_)]; }

  [[nodiscard]] Place place(size_t axis) const {
    const int64_t from = first(Groups) * extent(axis) + first(axis) * size(Groups);
    return {from, from + size(axis) * size(Groups), extent(Groups) * extent(axis)};
  }

  static Room copy(CommandWriter& writer, const std::vector<Stream>& streams, const Place& place,
                   const Semaphores& after) {
    Bytes bytes;
    for (const Stream& stream : streams) {
      bytes += writer.copy(stream, stream.piece(place.from, place.to, place.whole), after);
    }
    return writer.room(bytes);
  }

  static void count_reads(Accesses& accesses, const Stage& stage, const Place& place) {
    for (const Stream& stream : stage.reads) {
      if (stream.is_copied()) {
        accesses.count(stream.copy(stream.piece(place.from, place.to, place.whole)));
      }
    }
  }

  Tail write_head(CommandWriter& writer) {
    AttentionStep step = attention_step(task_, chip_, size(Groups), size(Queries), size(Keys));
    const Semaphores free = done(written_);
    Room claimed = writer.room(step.scores, Payload::WriteBack);
    Room held = claimed;
    if (at_[inner_] == range_.begin) {
      const Room sums = writer.room(step.sums, Payload::WriteBack);
      outer_held_ = copy(writer, side(outer_).reads, place(outer_), free) + sums;
      claimed += sums;
    }
    held += copy(writer, side(inner_).reads, place(inner_), free);
    held += copy(writer, task_.terms.reads, {step_, step_ + 1, tiling_.steps}, free);

    const Semaphores turn =
        is_pipelined_ ? free : writer.issued({Queue::Matrix, Queue::Finish}) | free;
    for (const Multiply& product : step.before) {
      writer.add(Queue::Matrix, product, writer.loads() | turn, std::exchange(claimed, {}));
    }
    writer.add(Queue::Prepare, step.between, writer.issued({Queue::Matrix}));
    const bool is_last = at_[inner_] + 1 == range_.end;
    return {written_, std::move(step.after), writer.issued({Queue::Prepare}),
            is_last ? held + outer_held_ : held,
            is_last ? std::optional(place(outer_)) : std::nullopt};
  }

  void write_tail(CommandWriter& writer, const Tail& tail) {
    for (const Multiply& product : tail.products) {
      writer.add(Queue::Matrix, product, tail.weights_ready);
    }
    Room written;
    if (const std::optional<Place>& result = tail.result) {
      const Stage part = side(outer_).share(result->from, result->to, result->whole);
      written = writer.room(Stage{.writes = part.writes}.buffer_bytes(1, 1));
      writer.add(Queue::Finish, part.work, writer.issued({Queue::Matrix}), written);
      writer.copy_pieces(part.writes, 0, 1, writer.issued({Queue::Finish}));
    }
    writer.release(tail.held + written);
    done(tail.step) = writer.issued({Queue::Matrix, Queue::Finish, Queue::Store});
  }

  void advance() {
    if (++at_[inner_] < range_.end) {
      return;
    }
    if (++at_[outer_]; first(outer_) >= extent(outer_)) {
      at_[outer_] = 0;
      ++at_[Groups];
    }
    range_ = inner_tiles(task_, tiling_.tile, at_[outer_]);
    at_[inner_] = range_.begin;
  }

  const AttentionTask& task_;
  const Tiling& tiling_;
  const ChipConfig& chip_;
  size_t outer_;
  size_t inner_;
  bool is_pipelined_;
  /// For each slot, what frees it.
  std::vector<Semaphores> done_;

  /// With and without the skipped ones.
  int64_t step_ = 0;
  int64_t written_ = 0;
  /// In tiles.
  AxisValues at_{};
  TokenRange range_;
  Room outer_held_;
  std::optional<Tail> waiting_;
};

}  // namespace

std::unique_ptr<TaskSteps> lower_attention(const AttentionTask& task, const Tiling& tiling,
                                           const ChipConfig& chip) {
  return std::make_unique<AttentionSteps>(task, tiling, chip);
}

}  // namespace tpusim
