#include "sim/compiler/matmul/fused_matmul.h"

#include <algorithm>

#include "sim/compiler/nests/blocks.h"
#include "sim/compiler/nests/operand_tile.h"
#include "sim/compiler/tasks/vector_cost.h"

namespace tpusim {
namespace {

/// Features on the sublanes can be stacked for several taps by choosing other registers. Features
/// on the lanes would have to be shifted across them.
bool taps_share_fold(const TaskSource& source, const Operator& op) {
  const auto* conv = std::get_if<ConvolutionAttrs>(&op.attributes);
  return source.chip.compiler.taps_share_fold ||
         (conv != nullptr && conv->form != ConvolutionForm::FilterGradient &&
          source.placements[op.inputs[0]].layout.minor() != kFeatureAxis);
}

/// A library has kernels for a few sizes of tile, and one for a matrix and a vector. A filter's
/// gradient has a small result and long sums, which are always divided.
void follow_library(LoopNest& nest, const Operator& op, const CompilerPolicy& policy) {
  const auto* conv = std::get_if<ConvolutionAttrs>(&op.attributes);
  const bool of_image = conv != nullptr && conv->form != ConvolutionForm::FilterGradient;
  const PerRole<int64_t> whole = block_size(nest, nest.extents()).of;
  for (const auto& [role, of_conv] :
       {std::pair{Role::M, policy.tile_pixels}, {Role::N, policy.tile_filters}}) {
    const int64_t least = whole[role] == 1 ? 1 : policy.matmul_tile;
    nest.library_tile[role] = of_image ? std::min(of_conv, round_up(whole[role], least)) : least;
  }
  nest.splits_k = conv == nullptr ? policy.split_k : !of_image || policy.tile_pixels == 1;
}

/// A stream with as many elements as the operand moves in the operand's own tiles. If there is
/// none, the operand exists only in VMEM.
void move_as_operand(FusedMatmul& matmul, Side side, std::vector<Stream>& streams,
                     int64_t elements) {
  const auto found = std::ranges::find(streams, elements, [](const Stream& stream) {
    return element_bits(stream.type) < 8 ? 0 : elements_in(stream.bytes, element_bits(stream.type));
  });
  Operand& operand = matmul.nest.operands[side];
  operand.is_stored = found != streams.end();
  if (operand.is_stored) {
    matmul.tensors[side] = *found;
    operand.element_bits = element_bits(found->type);
    streams.erase(found);
  }
}

bool has_free_layout(const TaskSource& source, TensorId id) {
  const Placement& placement = source.placements[id];
  return source.graph.tensor(placement.storage).kind == TensorKind::Parameter &&
         placement.layout.lanes * placement.layout.sublanes == 1 &&
         source.users.of(placement.storage).size() == 1 && source.users.of(id).size() == 1;
}

void add_input(const TaskSource& source, FusedMatmul& matmul, Side side, TensorId id) {
  const Placement& operand = source.placements[id];
  const DataType multiplied = matmul.nest.type;
  const OperatorSet before = ancestors(source.graph, source.placements, source.group().ops, {id});
  const TensorRead whole{operand.storage, operand.bytes};
  if (before.empty() && source.chip.hardware.mxu.takes(source.graph.tensor(id).type, multiplied)) {
    matmul.tensors[side] = read_stream(source, whole);
    matmul.nest.operands[side].in_tile_order |=
        side == Side::Rhs && has_free_layout(source, id) && !source.chip.compiler.greedy_tiles;
    return;
  }
  Stage& stage = matmul.stages[side];
  stage = vector_stage(
      source, before,
      before.empty() ? std::vector{whole} : outside_reads(source.graph, source.placements, before),
      {});
  stage.work +=
      store_work(bytes_of(multiplied, operand.elements), multiplied, source.chip.hardware.vector);
  if (Operand& tiles = matmul.nest.operands[side]; tiles.is_packed()) {
    tiles.is_stored = false;
    tiles.element_bits = element_bits(multiplied);
    tiles.packing.scale_block = 0;
    matmul.tensors[side].payload =
        stage.reads.empty() ? Payload::Activations : stage.reads.front().payload;
  } else {
    move_as_operand(matmul, side, stage.reads, operand.elements);
  }
}

void add_result(const TaskSource& source, FusedMatmul& matmul) {
  const FusedGroup& group = source.group();
  const TensorId sums = source.graph.operators[*group.matrix].result();
  OperatorSet others = group.ops;
  std::erase(others, *group.matrix);
  const OperatorSet after = ancestors(source.graph, source.placements, others, group.writes);
  std::vector<TensorRead> reads = outside_reads(source.graph, source.placements, after);
  std::erase_if(reads, [&](const TensorRead& read) { return read.tensor == sums; });

  Stage& stage = matmul.stages[Side::Out];
  stage = vector_stage(source, after, reads, group.writes);
  stage.work.loads += Bytes(source.placements[sums].elements) * matmul.nest.sum_bytes;
  move_as_operand(matmul, Side::Out, stage.writes, source.placements[sums].elements);
  // The accumulators round their own sums, though to fp16 only in arrays that multiply it. A core
  // with one instruction stream takes all sums through its vector registers.
  const bool needs_vector_unit =
      source.chip.compiler.serial_steps || (source.graph.tensor(sums).type == DataType::Float16 &&
                                            matmul.nest.type != DataType::Float16);
  // Each block of weights that shares a scale gives a sum of its own to be scaled.
  const Operator& op = source.graph.operators[*group.matrix];
  const int64_t block = source.graph.tensor(op.inputs[1]).packing.scale_block;
  if (block > 0) {
    stage.work.alu +=
        std::max(source.placements[sums].elements, 2 * (useful_macs(source.graph, op) / block));
  } else if (after.empty() && !needs_vector_unit && stage.writes.empty()) {
    stage = {};
  }
}

}  // namespace

bool FusedMatmul::same_work(const FusedMatmul& other) const {
  const auto same_side = [&](Side side) {
    return tensors[side].space == other.tensors[side].space &&
           tensors[side].payload == other.tensors[side].payload &&
           tensors[side].parts == other.tensors[side].parts &&
           stages[side].same_work(other.stages[side]);
  };
  return std::ranges::all_of(kSides, same_side) && nest == other.nest &&
         loads_rhs_first() == other.loads_rhs_first();
}

void FusedMatmul::narrow(size_t axis, int64_t from, int64_t to) {
  const auto [extent, role, kind] = nest.axes[axis];
  const PerSide<uint64_t> offsets = narrow_nest(nest, axis, from, to);
  for (const Side side : kSides) {
    tensors[side].address += offsets[side];
    if (role == Role::Group || side == Side::Out || role == own_role(side)) {
      stages[side] = stages[side].share(from, to, extent);
    } else {
      is_shared[side] = true;
    }
  }
  if (values.present()) {
    const int64_t row = role == Role::M ? from : 0;
    const int64_t col = role == Role::M ? 0 : from;
    values = {values.lhs.from(row, 0), values.rhs.from(0, col), values.sums.from(row, col)};
  }
}

void FusedMatmul::keep_first(size_t axis, int64_t size) {
  const auto [extent, role, kind] = nest.axes[axis];
  for (const Side side : kSides) {
    tensors[side].parts *= nest.operands[side].bytes().real();
  }
  narrow_nest(nest, axis, 0, size);
  for (const Side side : kSides) {
    tensors[side].parts /= nest.operands[side].bytes().real();
    if (role == Role::Group ||
        (side == Side::Out ? role != Role::K : role == Role::K || role == own_role(side))) {
      stages[side] = stages[side].first_of_all(size, extent);
    }
  }
}

FusedMatmul fuse_matmul(const TaskSource& source) {
  const Operator& op = source.main();
  FusedMatmul matmul{.nest = make_loop_nest(source.graph, op, source.placements),
                     .values = source.values};
  choose_arithmetic(source, matmul.nest, op, op.inputs[0], op.inputs[1]);
  matmul.nest.sum_bytes = source.chip.hardware.mxu.sum_bytes(matmul.nest.type);
  matmul.nest.taps_share_fold = taps_share_fold(source, op);
  if (source.chip.hardware.lockstep) {
    follow_library(matmul.nest, op, source.chip.compiler);
  }
  add_input(source, matmul, Side::Lhs, op.inputs[0]);
  add_input(source, matmul, Side::Rhs, op.inputs[1]);
  add_result(source, matmul);
  return matmul;
}

}  // namespace tpusim
