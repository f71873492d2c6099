// The guarded, affine copies of a kernel, against the tiles that they stand for.
#include <gtest/gtest.h>

#include <map>

#include "sim/compiler/compile.h"
#include "sim/compiler/lowering/lowering.h"
#include "sim/compiler/matmul/matmul_task.h"
#include "sim/compiler/nests/operand_tile.h"
#include "sim/program/cursor.h"
#include "sim/support/error.h"
#include "tests/support/cases.h"

namespace tpusim {
namespace {

/// How often each copy occurs, by its address and its bytes.
using CopyCounts = std::map<std::pair<uint64_t, int64_t>, int64_t>;

/// Visits every tile of the nest. A tile that is held is copied once, and another at every step.
CopyCounts copies_of_every_tile(const FusedMatmul& task, const Tiling& tiling, Side side) {
  const LoopNest& nest = task.nest;
  const bool is_held = side == Side::Out || tiling.hold[side] != Hold::Tile;
  const Role reuse = side == Side::Out ? Role::K : (side == Side::Lhs ? Role::N : Role::M);
  CopyCounts copies;
  for (int64_t step = 0; step < tiling.steps; ++step) {
    Box box;
    bool is_reused = false;
    for (int64_t axis = 0, rest = step; axis < std::ssize(nest.axes); ++axis) {
      const int64_t extent = nest.axes[axis].extent;
      const int64_t tiles = ceil_div(extent, tiling.tile[axis]);
      box.start[axis] = rest % tiles * tiling.tile[axis];
      box.size[axis] = std::min(tiling.tile[axis], extent - box.start[axis]);
      is_reused |= is_held && nest.axes[axis].role == reuse && box.start[axis] > 0;
      rest /= tiles;
    }
    const AccessPattern tile =
        tile_pattern(nest, side, box, side != Side::Out && tiling.hold[side] == Hold::Whole);
    if (!is_reused && tile.bytes() > Bytes(0)) {
      const uint64_t address = task.tensors[side].address + tile.address;
      ++copies[{nest.operands[side].in_tile_order ? 0 : address, tile.bytes().count()}];
    }
  }
  return copies;
}

CopyCounts copies_of_kernel(const ir::Program& program, const ir::Call& call, TensorId tensor,
                            bool with_addresses) {
  CopyCounts copies;
  ir::Cursor cursor(program.kernels[call.kernel]);
  while (cursor.advance([&](const ir::Instruction& instruction) {
    const auto* operation = instruction.as<ir::Operation>();
    const auto* transfer = operation ? std::get_if<ir::Transfer>(&operation->work) : nullptr;
    if (transfer && call.arguments[transfer->parameter].tensor == static_cast<size_t>(tensor)) {
      const uint64_t address = program.tensors[tensor].address +
                               call.arguments[transfer->parameter].offset +
                               cursor.value(transfer->offset);
      ++copies[{with_addresses ? address : 0, transfer->copy.pattern.bytes().count()}];
    }
  })) {
  }
  return copies;
}

TEST(Lowering, CopiesExactlyTheTilesOfSeededLayers) {
  int64_t compared = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    Random random(seed);
    const Graph graph = random_layer(random, random.pick({100, 400}));
    const Keys keys = random_chip(random, random.pick({8, 16, 32}));
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, fmt::join(keys, ", ")));
    const ChipConfig chip = load_chip("tpu-v3", keys);
    Compilation compiled = start_compilation(graph, chip, {}, first_choices(chip, {}));
    try {
      compile(compiled);
    } catch (const InputError&) {
      continue;  // The seed's VMEM is too small for its layer.
    }
    const ScheduledLayer& layer = compiled.layers_as<ScheduledLayer>().back();
    const CoreTask& core = layer.cores.back();
    const auto* kernel = dynamic_cast<const MatmulTask*>(core.task.get());
    const FusedMatmul* task = kernel == nullptr ? nullptr : &kernel->matmul();
    for (const Side side : kSides) {
      if (task != nullptr && task->copies(side) && core.tiling.steps < 20'000) {
        ASSERT_EQ(
            copies_of_kernel(compiled.program, compiled.program.launches.back().calls.back(),
                             task->tensors[side].tensor, !task->nest.operands[side].in_tile_order),
            copies_of_every_tile(*task, core.tiling, side));
        compared += core.tiling.steps;
      }
    }
  }
  EXPECT_GT(compared, 100'000);
}

}  // namespace
}  // namespace tpusim
