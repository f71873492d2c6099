// A matmul or convolution. With two buffers, and two tiles of k for each tile of sums:
//
//   Load     | a0 b0 | a1 b1 |       | a2 b2 |   | a3 b3 |
//   Matrix           |    block 0    |  block 1  |  block 2  |  block 3  |
//   Finish                                       | sums 0 |              | sums 1 |
//   Store                                                 | sums 0 |              | sums 1 |
#include "sim/compiler/matmul/lower_matrix.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/compiler/matmul/tile_copies.h"
#include "sim/compiler/nests/blocks.h"
#include "sim/compiler/nests/loop_names.h"

namespace tpusim {
namespace {

/// The role of the loops along which an input's tile is used again.
Role other_role(Side input) { return input == Side::Lhs ? Role::N : Role::M; }

class MatrixLowering {
 public:
  MatrixLowering(const FusedMatmul& matmul, const Tiling& tiling, const ChipConfig& chip,
                 const MatrixRings& rings, EarlierWork before, KernelBuilder& builder)
      : matmul_(matmul),
        tiling_(tiling),
        chip_(chip),
        rings_(rings),
        before_(std::move(before)),
        builder_(builder),
        counts_(matmul, tiling),
        loops_(tile_loops(matmul, tiling)),
        names_(loops_.empty() ? std::vector<std::string>() : loop_names(matmul.nest)),
        inputs_(builder.loads()) {}

  void lower() {
    if (before_.prefetched != PerSide<Bytes>{}) {
      // Only the prefetches of earlier layers bring this layer's inputs.
      const SemaphoreId prefetched = builder_.semaphore("prefetched", 0);
      builder_.release(prefetched, {Queue::Prefetch});
      builder_.acquire(prefetched);
      inputs_ = inputs_ | prefetched;
    }
    open_loops(0);
  }

 private:
  void open_loops(size_t depth) {
    if (depth == loops_.size()) {
      write_step();
      return;
    }
    TileLoop& loop = loops_[depth];
    const std::string& name = names_[loop.axis];
    const int64_t period = std::min(loop.period, loop.tiles);
    builder_.repeat(name, 0, ceil_div(loop.tiles, period), [&](const Affine& round) {
      builder_.repeat(name + "_part", 0, period, [&](const Affine& phase) {
        loop.round = round;
        loop.phase = phase;
        loop.index = round * period + phase;
        builder_.when({ir::less(loop.index, loop.tiles)}, [&] { open_loops(depth + 1); });
      });
    });
  }

  /// The present tile's number, counting along the loops of `roles`, outermost first.
  [[nodiscard]] Affine tile_number(std::initializer_list<Role> roles) const {
    Affine number;
    for (const Role role : roles) {
      for (const TileLoop& loop : loops_) {
        if (matmul_.nest.axes[loop.axis].role == role) {
          number = number * loop.tiles + loop.index;
        }
      }
    }
    return number;
  }

  void write_step() {
    const Role outer = own_role(tiling_.outer);
    const Role inner = own_role(tiling_.inner());
    const Affine step = tile_number({Role::Group, outer, inner, Role::K});
    for (const Side side : kSides) {
      const bool is_input = side != Side::Out;
      tile_[side] = is_input ? tile_number({Role::Group, own_role(side), Role::K})
                             : tile_number({Role::Group, outer, inner});
      slot_[side] =
          before_.fills[side] + (is_input && tiling_.hold[side] == Hold::Tile ? step : tile_[side]);
    }
    const Affine k = tile_number({Role::K});
    builder_.step(before_.steps + step, [&] {
      builder_.acquire(rings_.inputs_free);
      for (const Side side :
           matmul_.loads_rhs_first() ? std::array{Side::Rhs, Side::Lhs} : kInputSides) {
        load(side);
      }
      set_up_loop();
      builder_.when({ir::equal(k, 0)}, [&] { builder_.acquire(rings_.sums_free); });
      multiply(k);
      builder_.release(rings_.inputs_free, {Queue::Matrix});
      builder_.when({ir::equal(k, counts_.of_role[Role::K] - 1)}, [&] { store(); });
    });
  }

  /// With one instruction stream, a step begins only when all of the step before has been done.
  [[nodiscard]] After previous_step() const {
    return chip_.compiler.serial_steps ? After{Queue::Matrix, Queue::Finish} : After();
  }

  [[nodiscard]] Places tile_place(Side side) const {
    const int64_t of_visit = rings_.slots_of_visit[side];
    return rings_.tiles[side][of_visit > 0 ? before_.visits * of_visit + tile_[side] : slot_[side]];
  }
  [[nodiscard]] Places tensor_in_place(Side side) const {
    return builder_.in_place({&matmul_.tensors[side], 1});
  }

  void copy_tile(Side side, bool less_prefetched, const After& after) {
    fills_every_slot_[side] &= for_each_tile_case(
        matmul_, tiling_, loops_, side, {before_.prefetched[side], less_prefetched}, builder_,
        [&](const AccessPattern& pattern, const Affine& offset) {
          builder_.copy(matmul_.tensors[side], pattern, offset, tile_place(side), after);
        });
  }

  void load(Side side) {
    const Affine pass = tile_number({other_role(side)});
    const auto load_tile = [&](bool is_first_pass) {
      if (matmul_.copies(side)) {
        copy_tile(side, is_first_pass && before_.prefetched[side] > Bytes(0), rings_.inputs_free);
      }
    };
    const auto prepare = [&] {
      run_stage(side, {.queue = Queue::Prepare, .after = inputs_ | previous_step()},
                rings_.inputs_free);
    };
    if (tiling_.hold[side] != Hold::Tile) {
      builder_.when({ir::equal(pass, 0)}, [&] {
        load_tile(/*is_first_pass=*/true);
        prepare();
      });
      return;
    }
    if (before_.prefetched[side] > Bytes(0)) {
      builder_.when({ir::equal(pass, 0)}, [&] { load_tile(/*is_first_pass=*/true); });
      builder_.when({ir::at_least(pass, 1)}, [&] { load_tile(/*is_first_pass=*/false); });
    } else {
      load_tile(/*is_first_pass=*/false);
    }
    prepare();
  }

  /// The vector work on one tile, in place, with the pieces that it reads and writes.
  void run_stage(Side side, ir::Operation work, const After& reads_after) {
    const Stage& stage = matmul_.stages[side];
    if (stage.work.empty()) {
      return;
    }
    const int64_t tiles = counts_.of_tensor[side];
    const Places read = rings_.stages[side].reads[slot_[side]];
    const Places written = rings_.stages[side].writes[slot_[side]];
    const Queue queue = work.queue;
    builder_.copy_pieces(stage.reads, tile_[side], tiles, read, reads_after);
    work.work = stage.work.share(1, tiles);
    work.after = work.after | reads_after | (stage.reads.empty() ? After() : builder_.loads());
    work.writes = tile_place(side) + written + builder_.in_place(stage.writes);
    Places& tensor = side == Side::Out ? work.writes : work.reads;
    tensor = tensor + tensor_in_place(side);
    builder_.read_pieces(std::move(work), stage.reads, tile_[side], read);
    builder_.copy_pieces(stage.writes, tile_[side], tiles, written, {queue});
  }

  /// With one instruction stream each block is a loop of its own, which the vector unit sets up. No
  /// set-up is added in a step that prepares an input.
  void set_up_loop() {
    if (!chip_.compiler.serial_steps) {
      return;
    }
    std::vector<ir::Condition> conditions;
    for (const Side side : kInputSides) {
      if (!matmul_.stages[side].work.empty()) {
        const bool is_held = tiling_.hold[side] != Hold::Tile;
        conditions.push_back(ir::at_least(is_held ? tile_number({other_role(side)}) : 0, 1));
      }
    }
    builder_.when(std::move(conditions), [&] {
      builder_.operation({VectorWork(), Queue::Prepare, builder_.loads() | previous_step()});
    });
  }

  void multiply(const Affine& k) {
    const int64_t last = counts_.of_role[Role::K] - 1;
    AxisValues size = tiling_.tile;
    builder_.when({ir::equal(k, 0)}, [&] { multiply_by_size(0, size, false, last == 0); });
    if (last > 1) {
      builder_.when({ir::at_least(k, 1), ir::less(k, last)},
                    [&] { multiply_by_size(0, size, true, false); });
    }
    if (last > 0) {
      builder_.when({ir::equal(k, last)}, [&] { multiply_by_size(0, size, true, true); });
    }
  }

  /// One block for each combination of whole tiles and shorter last ones, in the loops from
  /// `depth`.
  void multiply_by_size(size_t depth, AxisValues& size, bool accumulates, bool is_last) {
    if (depth == loops_.size()) {
      multiply_block(size, accumulates, is_last);
      return;
    }
    const TileLoop& loop = loops_[depth];
    const Axis& axis = matmul_.nest.axes[loop.axis];
    Affine index = loop.index;
    if (axis.role == Role::K &&
        (is_last || !accumulates || loop.tiles == counts_.of_role[Role::K])) {
      index = is_last ? loop.tiles - 1 : 0;
    }
    builder_.by_tile_size(index, axis.extent, loop.size, [&](int64_t own) {
      size[loop.axis] = own;
      multiply_by_size(depth + 1, size, accumulates, is_last);
    });
  }

  void multiply_block(const AxisValues& size, bool accumulates, bool is_last) {
    ir::Product product{
        {make_block(chip_, matmul_.nest, block_size(matmul_.nest, size), tiling_.swapped),
         matmul_.tensors[Side::Lhs].payload, matmul_.tensors[Side::Rhs].payload}};
    product.multiply.block.accumulate = accumulates;
    product.multiply.block.last = is_last;
    if (tiling_.swapped) {
      std::swap(product.multiply.lhs, product.multiply.rhs);
    }
    if (matmul_.values.present()) {
      PerRole<Affine> start;
      for (const TileLoop& loop : loops_) {
        start[matmul_.nest.axes[loop.axis].role] = loop.index * loop.size;
      }
      product.origin = {start[Role::M], start[Role::N], start[Role::K]};
      product.is_swapped = tiling_.swapped;
    }
    const bool has_epilogue = !matmul_.stages[Side::Out].work.empty();
    builder_.operation({std::move(product), Queue::Matrix,
                        inputs_ | After{Queue::Prepare} | rings_.sums_free | previous_step(),
                        operand(Side::Lhs) + operand(Side::Rhs),
                        tile_place(Side::Out) +
                            (is_last && !has_epilogue ? tensor_in_place(Side::Out) : Places())});
  }

  /// Where the arrays find an input. No slot is named if some tiles have no copy of their own:
  /// tiles that were prefetched whole, that lie within one layout tile, or that are all padding.
  [[nodiscard]] Places operand(Side input) const {
    if (matmul_.reads_in_place(input)) {
      return tensor_in_place(input);
    }
    return fills_every_slot_[input] || !matmul_.stages[input].work.empty() ? tile_place(input)
                                                                           : Places();
  }

  void store() {
    run_stage(Side::Out, {.queue = Queue::Finish, .after = {Queue::Matrix}},
              After(rings_.inputs_free) | rings_.sums_free);
    if (matmul_.copies(Side::Out)) {
      copy_tile(Side::Out, /*less_prefetched=*/false, {Queue::Matrix, Queue::Finish});
    }
    builder_.release(rings_.sums_free, {Queue::Matrix, Queue::Finish, Queue::Store});
  }

  const FusedMatmul& matmul_;
  const Tiling& tiling_;
  const ChipConfig& chip_;
  const MatrixRings& rings_;
  EarlierWork before_;
  KernelBuilder& builder_;
  TileCounts counts_;
  std::vector<TileLoop> loops_;
  std::vector<std::string> names_;
  /// Waits for the present step's inputs to arrive.
  After inputs_;
  /// For the present step: each tensor's tile, and the slot that holds it.
  PerSide<Affine> tile_;
  PerSide<Affine> slot_;
  PerSide<bool> fills_every_slot_{{true, true, true}};
};

}  // namespace

TileCounts::TileCounts(const FusedMatmul& matmul, const Tiling& tiling) {
  for (size_t axis = 0; axis < matmul.nest.axes.size(); ++axis) {
    const int64_t tiles = ceil_div(matmul.nest.axes[axis].extent, tiling.tile[axis]);
    of_role[matmul.nest.axes[axis].role] *= tiles;
    steps *= tiles;
  }
  of_tensor[Side::Out] = fills[Side::Out] = steps / of_role[Role::K];
  for (const Side side : kInputSides) {
    const Hold hold = tiling.hold[side];
    of_tensor[side] = steps / of_role[other_role(side)];
    fills[side] = hold == Hold::Tile ? steps : of_tensor[side];
    held[side] = hold == Hold::Tile
                     ? 1
                     : of_role[Role::K] * (hold == Hold::Panel ? 1 : of_role[own_role(side)]);
  }
}

MatrixRings::MatrixRings(const FusedMatmul& matmul, const Tiling& tiling, KernelBuilder& builder,
                         const std::optional<PerSide<PieceBytes>>& of_visits)
    : inputs_free(builder.semaphore("inputs_free", tiling.buffers)),
      sums_free(builder.semaphore("sums_free", tiling.buffers)) {
  const TileCounts counts(matmul, tiling);
  for (const Side side : kSides) {
    const Operand& operand = matmul.nest.operands[side];
    const std::string name(kRingNames[side]);
    const auto at_most_filled = [&](int64_t slots) {
      return of_visits ? slots : std::min(slots, counts.fills[side]);
    };
    // One more slot takes the first tile of the next set while the last of this one is in use.
    int64_t slots = at_most_filled(counts.held[side] + tiling.buffers - 1);
    const Bytes tile = largest_tile_pattern(matmul.nest, side, tiling.tile).bytes();
    Bytes bytes = tile * slots;
    if (side == Side::Out) {
      bytes = Bytes(elements_in(tile, operand.element_bits) * matmul.nest.sum_bytes) * slots;
    } else if (matmul.reads_in_place(side)) {
      bytes = {};
    } else if (tiling.hold[side] == Hold::Whole && !operand.is_packed()) {
      const Bytes whole = operand.bytes() * (of_visits ? kVisitsAtOnce : 1);
      if (of_visits && whole < bytes) {
        slots_of_visit[side] = counts.fills[side];
        slots = counts.fills[side] * kVisitsAtOnce;
      }
      bytes = std::min(bytes, whole);
    }
    tiles[side] = builder.ring(name, matmul.buffer(side), bytes, slots);
    stages[side] = builder.rings(
        name,
        of_visits ? (*of_visits)[side] : PieceBytes(matmul.stages[side], counts.of_tensor[side]),
        at_most_filled(tiling.buffers));
  }
}

void lower_tiles(const FusedMatmul& matmul, const Tiling& tiling, const ChipConfig& chip,
                 const MatrixRings& rings, EarlierWork before, KernelBuilder& builder) {
  MatrixLowering(matmul, tiling, chip, rings, std::move(before), builder).lower();
}

}  // namespace tpusim
