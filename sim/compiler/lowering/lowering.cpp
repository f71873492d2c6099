// With two buffers, and two tiles of k for each tile of sums:
//
//   Load     | a0 b0 | a1 b1 |       | a2 b2 |   | a3 b3 |
//   Matrix           |    block 0    |  block 1  |  block 2  |  block 3  |
//   Finish                                       | sums 0 |              | sums 1 |
//   Store                                                 | sums 0 |              | sums 1 |
#include "sim/compiler/lowering/lowering.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/compiler/kernels/grouped.h"
#include "sim/compiler/kernels/operand_tile.h"

namespace tpusim {
namespace {

/// What is prefetched of each tile is a multiple of this, so that the rest is whole bursts.
constexpr int64_t kBurstAlignment = 256;

class StreamSteps : public TaskSteps {
 public:
  StreamSteps(const Stage& stage, const Tiling& tiling)
      : stage_(stage), steps_(tiling.steps), inputs_(tiling.buffers), outputs_(tiling.buffers) {}

  void write_next(CommandWriter& writer) override {
    const int64_t step = step_++;
    const Bytes read = writer.copy_pieces(stage_.reads, step, steps_, inputs_.next_free());
    Bytes written;
    for (const Stream& stream : stage_.writes) {
      written += stream.is_copied() ? stream.piece(step, step + 1, steps_).bytes() : Bytes(0);
    }
    writer.add(Queue::Finish, stage_.work.share(1, steps_), writer.loads() | outputs_.next_free(),
               writer.room(written));
    writer.release(writer.room(read));
    inputs_.used_until(writer.issued({Queue::Finish}));
    writer.copy_pieces(stage_.writes, step, steps_, writer.issued({Queue::Finish}));
    writer.release(writer.room(written));
    outputs_.used_until(writer.issued({Queue::Finish, Queue::Store}));
  }

 private:
  const Stage& stage_;
  int64_t steps_;
  int64_t step_ = 0;
  BufferRing inputs_;
  BufferRing outputs_;
};

class ExchangeStep : public TaskSteps {
 public:
  explicit ExchangeStep(const ExchangeTask& task) : task_(task) {}

  void write_next(CommandWriter& writer) override {
    int64_t& after =
        writer.add(Queue::Finish, StartCollective{&task_.collective}, {}).after_kernels;
    after = std::max(after, writer.kernels_through(task_.after_layer));
  }

 private:
  const ExchangeTask& task_;
};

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
        done_with += writer.room(std::exchange(held_[side], Bytes(0)), task_.buffer(side));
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

 private:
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

  /// What is left to copy of the current tile.
  AccessPattern next_tile(Side side, bool only_new) {
    AccessPattern pattern = tile_pattern(nest_, side, box_, only_new);
    const Operand& operand = nest_.operands[side];
    const Bytes prefetched = task_.prefetched[side];
    if (operand.in_tile_order || prefetched > Bytes(0)) {
      const int64_t whole = operand.bytes().count();
      const auto prefetched_of = [&](int64_t bytes) {
        return std::min(prefetched.count(),
                        round_up(mul_div(prefetched.count(), bytes, whole), kBurstAlignment));
      };
      const int64_t begin = moved_[side];
      moved_[side] += pattern.bytes().count();
      const int64_t at_hand = prefetched_of(moved_[side]) - prefetched_of(begin);
      pattern = {static_cast<uint64_t>((prefetched.count() + begin - prefetched_of(begin)) % whole),
                 std::max(Bytes(0), pattern.bytes() - Bytes(at_hand))};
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
    held_[side] += tile.bytes();
    const auto [index, count] = place(own_role(side), Role::K);
    const Bytes staged = writer.stage(task_.stages[side], index, count, Queue::Prepare, free,
                                      inputs(writer) | previous_step(writer));
    if (!task_.copies(side)) {
      writer.claim(writer.room(tile.bytes(), task_.buffer(side)));
    }
    return staged;
  }

  void multiply(CommandWriter& writer) {
    Multiply work{make_block(chip_, nest_, block_size(nest_, box_.size), tiling_.swapped),
                  task_.tensors[Side::Lhs].payload, task_.tensors[Side::Rhs].payload};
    if (tiling_.swapped) {
      std::swap(work.lhs, work.rhs);
    }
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
    return tiling_.swapped ? BlockValues{rhs.transposed(), lhs.transposed(), sums.transposed()}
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

  void advance() {
    for (const Role role :
         {Role::K, own_role(tiling_.inner()), own_role(tiling_.outer), Role::Group}) {
      if (tiles_[role] > 1 && advance(role)) {
        ++at_[role];
        return;
      }
      at_[role] = 0;
    }
  }

  /// Moves to the role's next tile, or wraps to its first and returns false.
  bool advance(Role role) {
    for (size_t i = nest_.axes.size(); i-- > 0;) {
      const Axis& axis = nest_.axes[i];
      if (axis.role == role) {
        int64_t& start = box_.start[i];
        start = start + tiling_.tile[i] < axis.extent ? start + tiling_.tile[i] : 0;
        box_.size[i] = std::min(tiling_.tile[i], axis.extent - start);
        if (start > 0) {
          return true;
        }
      }
    }
    return false;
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
  /// The bytes of the tiles so far, prefetched or not.
  PerSide<int64_t> moved_;
  PerSide<Bytes> held_;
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

std::unique_ptr<TaskSteps> lower(const Task& task, const Tiling& tiling, const ChipConfig& chip) {
  if (const auto* exchange = std::get_if<ExchangeTask>(&task)) {
    return std::make_unique<ExchangeStep>(*exchange);
  }
  if (const auto* matrix = std::get_if<MatrixTask>(&task)) {
    if (!matrix->visits.empty()) {
      return std::make_unique<GroupedSteps>(*matrix, tiling, chip);
    }
    return std::make_unique<NestSteps>(*matrix, tiling, chip);
  }
  if (const auto* attention = std::get_if<AttentionTask>(&task)) {
    return lower_attention(*attention, tiling, chip);
  }
  return std::make_unique<StreamSteps>(std::get<Stage>(task), tiling);
}

}  // namespace tpusim
