// With two buffers, and two tiles of k for each tile of sums:
//
//   Load     | a0 b0 | a1 b1 |       | a2 b2 |   | a3 b3 |
//   Matrix           |    block 0    |  block 1  |  block 2  |  block 3  |
//   Finish                                       | sums 0 |              | sums 1 |
//   Store                                                 | sums 0 |              | sums 1 |

#include <algorithm>

#include <boost/container_hash/hash.hpp>
#include <numeric>
#include "models/array/fold_plan.h"
#include "models/base/integer.h"
#include "sim/compiler/kernels/grouped.h"
#include "sim/compiler/kernels/operand_tile.h"
#include "sim/compiler/lowering/lowering.h"
#include "sim/compiler/tiling/tile_candidates.h"

namespace tpusim {
namespace {

/// What is prefetched of each tile is a multiple of this, so that the rest is whole bursts.
constexpr int64_t kBurstAlignment = 256;

class NestSteps : public TaskSteps {
 public:
  NestSteps(const MatrixTask& task, const Tiling& tiling, const ChipConfig& chip)
      : task_(task),
        nest_(task.nest),
        tiling_(tiling),
        chip_(chip),
        inputs_(tiling.buffers),
        sums_(tiling.buffers) {
    for (size_t i = 0; i < nest_.axes.size(); ++i) {
      tiles_[nest_.axes[i].role] *= ceil_div(nest_.axes[i].extent, tiling.tile[i]);
      box_.size[i] = tiling.tile[i];
    }
    int64_t steps = 1;
    for (const Role role :
         {Role::K, own_role(tiling.inner()), own_role(tiling.outer), Role::Group}) {
      int64_t role_tiles = 1;
      for (size_t i = nest_.axes.size(); i-- > 0;) {
        const int64_t tiles = ceil_div(nest_.axes[i].extent, tiling.tile[i]);
        if (nest_.axes[i].role == role && tiles > 1) {
          const int64_t grain = layout_grain(nest_, i);
          loops_.push_back({i, tiles, grain / std::gcd(grain, tiling.tile[i]), steps, role_tiles,
                            tiles_clear_of_padding(nest_, i, tiling.tile[i])});
          steps *= tiles;
          role_tiles *= tiles;
        }
      }
    }
    const Bytes stored = largest_tile_pattern(nest_, Side::Out, tiling.tile).bytes();
    sums_bytes_ =
        Bytes(elements_in(stored, nest_.operands[Side::Out].element_bits) * kAccumulatorBytes);
  }

  /// Its buffers are those that the other leaves.
  void follow(const NestSteps& other) {
    inputs_ = other.inputs_;
    sums_ = other.sums_;
  }

  void write_next(CommandWriter& writer) override {
    if (!std::exchange(started_, true) && task_.prefetched != PerSide<Bytes>{}) {
      prefetches_ = writer.issued({Queue::Prefetch});
    }
    const Semaphores prepared = writer.issued({Queue::Prepare});
    Room done_with;
    // Loads go in order, so one that waits for an earlier layer's result must not lead.
    const bool rhs_first =
        task_.tensors[Side::Lhs].written_by > task_.tensors[Side::Rhs].written_by;
    for (const Side side : rhs_first ? std::array{Side::Rhs, Side::Lhs} : kInputSides) {
      done_with += writer.room(load(writer, side));
    }
    // A loop that is set up on the vector unit would wait behind the epilogue.
    const bool beside_epilogue = chip_.compiler.epilogue_overlaps && at_[Role::K] == 0 &&
                                 !task_.stages[Side::Out].work.empty();
    if (chip_.compiler.serial_steps && writer.issued({Queue::Prepare}) == prepared &&
        !beside_epilogue) {
      writer.add(Queue::Prepare, VectorWork{}, writer.loads() | previous_step(writer));
    }
    multiply(writer);
    for (const Side side : kInputSides) {
      if (is_last_use(side)) {
        done_with += writer.room(std::exchange(claimed_[side], Bytes(0)), task_.buffer(side));
        loaded_[side].held = 0;
      }
    }
    writer.release(done_with);
    const Semaphores free = inputs_.next_free();
    inputs_.used_until(writer.issued({Queue::Matrix}));
    if (is_last(Role::K)) {
      store(writer, free);
    }
    advance();
  }

  [[nodiscard]] std::optional<Iteration> iteration() const override {
    if (begun_ >= loops_.size()) {
      return std::nullopt;
    }
    const TileLoop& loop = loops_[begun_];
    Iteration next{static_cast<int>(begun_), (loop.index - loop.interior.first) / loop.period,
                   (std::min(loop.tiles - 1, loop.interior.second) - loop.index) / loop.period,
                   loop.steps * loop.period};
    for (size_t at = begun_ + 1; at < loops_.size(); ++at) {
      const TileLoop& outer = loops_[at];
      const bool is_odd = outer.index < std::max<int64_t>(1, outer.interior.first) ||
                          outer.index >= outer.interior.second ||
                          box_.size[outer.axis] < tiling_.tile[outer.axis];
      boost::hash_combine(next.context, is_odd ? -1 - outer.index : outer.index % outer.period);
    }
    return next.index > 0 && next.alike >= 0 ? std::optional(next) : std::nullopt;
  }

  Bytes skip(int64_t iterations) override {
    TileLoop& loop = loops_[begun_];
    Bytes unclaimed;
    for (const Side side : kSides) {
      loaded_[side].add(loop.gained[side], iterations);
      unclaimed += Bytes(loaded_[side].held) - claimed_[side];
    }
    for (size_t at = 0; at <= begun_; ++at) {
      loops_[at].loaded_at_start = loaded_;
    }
    move(loop, loop.index + iterations * loop.period);
    return unclaimed;
  }

  void count(Accesses& accesses) const override {
    count_blocks(accesses);
    for (const Side side : kSides) {
      const bool is_input = side != Side::Out;
      const int64_t passes =
          is_input && tiling_.hold[side] == Hold::Tile ? tiles_[other_role(side)] : 1;
      const int64_t tiles =
          is_input ? place(own_role(side), Role::K).second : place(Role::M, Role::N).second;
      if (!task_.stages[side].work.empty()) {
        count_stage(accesses, task_.stages[side], tiles, passes);
      }
      if (task_.copies(side)) {
        count_copies(accesses, side, tiles * passes);
      }
    }
  }

 private:
  /// What has come in of one tensor, in bytes.
  struct Loaded {
    /// The tiles so far, prefetched or not, and what was left to copy of them.
    int64_t tiles = 0;
    int64_t copied = 0;
    int64_t held = 0;

    void add(const Loaded& other, int64_t times) {
      tiles += other.tiles * times;
      copied += other.copied * times;
      held += other.held * times;
    }
  };

  /// Over the tiles of one axis.
  struct TileLoop {
    size_t axis;
    int64_t tiles;
    /// Tiles that cut those of a layout repeat only after so many.
    int64_t period;
    /// For each tile: the steps, and the tiles of its role.
    int64_t steps;
    int64_t role_tiles;
    std::pair<int64_t, int64_t> interior;
    int64_t index = 0;
    /// When the present period began, and during the one before.
    PerSide<Loaded> loaded_at_start;
    PerSide<Loaded> gained;
  };

  static Role other_role(Side input) { return input == Side::Lhs ? Role::N : Role::M; }

  /// With one instruction stream, a step begins only when all of the one before has been done.
  [[nodiscard]] Semaphores previous_step(const CommandWriter& writer) const {
    const Queue last = chip_.compiler.epilogue_overlaps ? Queue::Matrix : Queue::Finish;
    return chip_.compiler.serial_steps ? writer.issued({Queue::Matrix, last}) : Semaphores{};
  }

  [[nodiscard]] Semaphores inputs(const CommandWriter& writer) const {
    return writer.loads() | prefetches_;
  }

  [[nodiscard]] bool is_last(Role role) const { return at_[role] == tiles_[role] - 1; }

  [[nodiscard]] bool is_last_use(Side input) const {
    const Hold hold = tiling_.hold[input];
    return hold == Hold::Tile || (is_last(Role::K) && is_last(other_role(input)) &&
                                  (hold == Hold::Panel || is_last(own_role(input))));
  }

  /// The current tile's place among the tiles of a tensor, and their number.
  [[nodiscard]] std::pair<int64_t, int64_t> place(Role major, Role minor) const {
    return {(at_[Role::Group] * tiles_[major] + at_[major]) * tiles_[minor] + at_[minor],
            tiles_[Role::Group] * tiles_[major] * tiles_[minor]};
  }

  /// Of the first so many bytes of a tensor's tiles, those that no prefetch has brought.
  [[nodiscard]] int64_t left_to_copy(Side side, int64_t bytes) const {
    const int64_t prefetched = task_.prefetched[side].count();
    return prefetched == 0
               ? bytes
               : bytes - std::min({bytes, prefetched,
                                   round_up(mul_div(prefetched, bytes,
                                                    nest_.operands[side].bytes().count()),
                                            kBurstAlignment)});
  }

  /// What is left to copy of the current tile.
  AccessPattern next_tile(Side side, bool only_new) {
    AccessPattern pattern = tile_pattern(nest_, side, box_, only_new);
    const Operand& operand = nest_.operands[side];
    const Bytes prefetched = task_.prefetched[side];
    if (operand.in_tile_order || prefetched > Bytes(0)) {
      Loaded& loaded = loaded_[side];
      loaded.tiles += pattern.bytes().count();
      const int64_t run = std::clamp<int64_t>(left_to_copy(side, loaded.tiles) - loaded.copied, 0,
                                              pattern.bytes().count());
      pattern = {
          static_cast<uint64_t>((prefetched.count() + loaded.copied) % operand.bytes().count()),
          Bytes(run)};
      loaded.copied += run;
    }
    pattern.address += task_.tensors[side].address;
    return pattern;
  }

  /// Returns the VMEM that only this step needs.
  Bytes load(CommandWriter& writer, Side side) {
    const Hold hold = tiling_.hold[side];
    if (task_.reads_in_place(side) || (hold != Hold::Tile && at_[other_role(side)] > 0)) {
      return {};
    }
    const Semaphores& free = inputs_.next_free();
    const AccessPattern tile = next_tile(side, hold == Hold::Whole);
    if (task_.copies(side)) {
      writer.copy(task_.tensors[side], tile, free, task_.buffer(side));
    }
    claimed_[side] += tile.bytes();
    loaded_[side].held += tile.bytes().count();
    const auto [index, count] = place(own_role(side), Role::K);
    const Bytes staged = writer.stage(task_.stages[side], index, count, Queue::Prepare, free,
                                      inputs(writer) | previous_step(writer));
    if (!task_.copies(side)) {
      writer.claim(writer.room(tile.bytes(), task_.buffer(side)));
    }
    return staged;
  }

  [[nodiscard]] Multiply product(const AxisValues& size) const {
    Multiply work{make_block(chip_, nest_, block_size(nest_, size), tiling_.swapped),
                  task_.tensors[Side::Lhs].payload, task_.tensors[Side::Rhs].payload};
    if (tiling_.swapped) {
      std::swap(work.lhs, work.rhs);
    }
    return work;
  }

  void multiply(CommandWriter& writer) {
    Multiply work = product(box_.size);
    MatrixBlock& block = work.block;
    block.accumulate = at_[Role::K] > 0;
    block.last = is_last(Role::K);
    if (task_.values.present()) {
      block.values = block_values();
    }
    writer.add(Queue::Matrix, work,
               inputs(writer) | writer.issued({Queue::Prepare}) | sums_.next_free() |
                   previous_step(writer),
               writer.room(block.accumulate ? Bytes(0) : sums_bytes_, Payload::WriteBack));
  }

  [[nodiscard]] BlockValues block_values() const {
    PerRole<int64_t> start;
    for (size_t i = 0; i < nest_.axes.size(); ++i) {
      start[nest_.axes[i].role] += box_.start[i];
    }
    const auto lhs = task_.values.lhs.from(start[Role::M], start[Role::K]);
    const auto rhs = task_.values.rhs.from(start[Role::K], start[Role::N]);
    const auto sums = task_.values.sums.from(start[Role::M], start[Role::N]);
    return tiling_.swapped
               ? BlockValues{rhs.transposed(), lhs.transposed(), sums.transposed(), true}
               : BlockValues{lhs, rhs, sums};
  }

  void store(CommandWriter& writer, const Semaphores& inputs_free) {
    const auto [index, count] = place(own_role(tiling_.outer), own_role(tiling_.inner()));
    const Bytes staged =
        writer.stage(task_.stages[Side::Out], index, count, Queue::Finish,
                     inputs_free | sums_.next_free(), writer.issued({Queue::Matrix}));
    if (task_.copies(Side::Out)) {
      writer.copy(task_.tensors[Side::Out], next_tile(Side::Out, false),
                  writer.issued({Queue::Matrix, Queue::Finish}));
    }
    writer.release(writer.room(sums_bytes_, Payload::WriteBack) + writer.room(staged));
    sums_.used_until(writer.issued({Queue::Matrix, Queue::Finish, Queue::Store}));
  }

  void move(TileLoop& loop, int64_t index) {
    const Axis& axis = nest_.axes[loop.axis];
    at_[axis.role] += (index - loop.index) * loop.role_tiles;
    loop.index = index;
    box_.start[loop.axis] = index * tiling_.tile[loop.axis];
    box_.size[loop.axis] = std::min(tiling_.tile[loop.axis], axis.extent - box_.start[loop.axis]);
  }

  void advance() {
    for (begun_ = 0; begun_ < loops_.size(); ++begun_) {
      TileLoop& loop = loops_[begun_];
      move(loop, loop.index + 1 < loop.tiles ? loop.index + 1 : 0);
      if (loop.index % loop.period != 0) {
        begun_ = loops_.size();
        return;
      }
      loop.gained = loaded_;
      for (const Side side : kSides) {
        loop.gained[side].add(loop.loaded_at_start[side], -1);
      }
      loop.loaded_at_start = loaded_;
      if (loop.index > 0) {
        return;
      }
    }
  }

  /// Each bit of `lasts` picks a loop's last tile or all of its others.
  void count_blocks(Accesses& accesses) const {
    for (unsigned lasts = 0; lasts < 1U << loops_.size(); ++lasts) {
      AxisValues size = tiling_.tile;
      int64_t blocks = 1;
      bool ends_sums = true;
      for (size_t at = 0; at < loops_.size(); ++at) {
        const TileLoop& loop = loops_[at];
        const Axis& axis = nest_.axes[loop.axis];
        if (((lasts >> at) & 1U) != 0) {
          size[loop.axis] = axis.extent - (loop.tiles - 1) * size[loop.axis];
        } else {
          blocks *= loop.tiles - 1;
          ends_sums &= axis.role != Role::K;
        }
      }
      Multiply work = product(size);
      work.block.last = ends_sums;
      count_times(accesses, blocks, work, chip_.hardware.mxu,
                  plan_folds(chip_.hardware.mxu, work.block));
    }
  }

  void count_copies(Accesses& accesses, Side side, int64_t copies) const {
    int64_t tiles = 0;
    int64_t bytes = 0;
    for (const auto& [each, count] : all_tiles(
             nest_, side, tiling_.tile, side != Side::Out && tiling_.hold[side] == Hold::Whole)) {
      tiles += count;
      bytes += each.count() * count;
    }
    const Bytes copied(left_to_copy(side, checked_mul(bytes, copies / tiles)));
    accesses.count(task_.tensors[side].copy({.run = copied + task_.prefetched[side]}));
  }

  const MatrixTask& task_;
  const LoopNest& nest_;
  const Tiling& tiling_;
  const ChipConfig& chip_;
  PerRole<int64_t> tiles_{{1, 1, 1, 1}};
  PerRole<int64_t> at_;
  Box box_;
  bool started_ = false;
  /// Those of the layers before this one.
  Semaphores prefetches_;
  /// From the innermost, without those of one tile; and the one whose period begins with this step.
  std::vector<TileLoop> loops_;
  size_t begun_ = kMaxAxes;
  PerSide<Loaded> loaded_;
  /// What `loaded_` holds, but for the tiles of skipped steps.
  PerSide<Bytes> claimed_;
  Bytes sums_bytes_;
  BufferRing inputs_;
  BufferRing sums_;
};

class GroupedSteps : public TaskSteps {
 public:
  GroupedSteps(const MatrixTask& task, const Tiling& tiling, const ChipConfig& chip)
      : task_(task), tiling_(tiling), chip_(chip) {}

  void write_next(CommandWriter& writer) override {
    if (!current_ || current_->steps_left == 0) {
      const Visit& visit = task_.visits[next_visit_++];
      auto next = std::make_unique<Current>(visit_task(task_, visit),
                                            visit_tiling(task_, tiling_, visit), chip_);
      if (current_) {
        next->steps.follow(current_->steps);
      }
      current_ = std::move(next);
    }
    current_->steps.write_next(writer);
    --current_->steps_left;
  }

  [[nodiscard]] std::optional<Iteration> iteration() const override {
    std::optional<Iteration> next = current_ ? current_->steps.iteration() : std::nullopt;
    if (next) {
      boost::hash_combine(next->context, task_.visits[next_visit_ - 1].rows);
    }
    return next;
  }

  Bytes skip(int64_t iterations) override {
    current_->steps_left -= iterations * iteration().value().steps;
    return current_->steps.skip(iterations);
  }

  void count(Accesses& accesses) const override {
    for (const Visit& visit : task_.visits) {
      Current(visit_task(task_, visit), visit_tiling(task_, tiling_, visit), chip_)
          .steps.count(accesses);
    }
  }

 private:
  struct Current {
    Current(MatrixTask own_task, const Tiling& own_tiling, const ChipConfig& chip)
        : task(std::move(own_task)),
          tiling(own_tiling),
          steps(task, tiling, chip),
          steps_left(tiling.steps) {}

    MatrixTask task;
    Tiling tiling;
    NestSteps steps;
    int64_t steps_left;
  };

  const MatrixTask& task_;
  const Tiling& tiling_;
  const ChipConfig& chip_;
  size_t next_visit_ = 0;
  std::unique_ptr<Current> current_;
};

}  // namespace

std::unique_ptr<TaskSteps> lower_matrix(const MatrixTask& task, const Tiling& tiling,
                                        const ChipConfig& chip) {
  if (task.visits.empty()) {
    return std::make_unique<NestSteps>(task, tiling, chip);
  }
  return std::make_unique<GroupedSteps>(task, tiling, chip);
}

}  // namespace tpusim
