#include "sim/compiler/tasks/task_source.h"

#include <algorithm>
#include <array>

#include "sim/compiler/passes/eager.h"
#include "sim/compiler/tasks/vector_cost.h"

namespace tpusim {
namespace {

/// HBM gives at least a whole burst for each row that is gathered from the table.
Bytes gathered_bursts(const TaskSource& source, const OperatorSet& ops, TensorId table) {
  Bytes bytes;
  for (const size_t index : ops) {
    const Operator& op = source.graph.operators[index];
    if (op.kind() == OpKind::Gather && source.placements[op.inputs[0]].storage == table &&
        !source.chip.hardware.ideal_memory()) {
      bytes += source.chip.hardware.hbm.burst_bytes() * indexed_rows(source.graph, op);
    }
  }
  return bytes;
}

/// PyTorch's kernel for a depthwise filter's gradient in NCHW gives each weight a thread block,
/// which reads a pair of pixels for each product.
void reread_for_each_tap(const TaskSource& source, const Operator& op, std::vector<Stream>& reads) {
  if (op.as<ConvolutionAttrs>().form == ConvolutionForm::FilterGradient &&
      keeps_channels_first(source.chip.compiler, source.options.precision)) {
    for (Stream& stream : reads) {
      stream.bytes = std::max(stream.bytes, bytes_of(stream.type, useful_macs(source.graph, op)));
    }
  }
}

}  // namespace

Stream read_stream(const TaskSource& source, const TensorRead& read) {
  const Tensor& tensor = source.graph.tensor(read.tensor);
  return {.address = source.placements[read.tensor].address,
          .bytes = read.bytes,
          .payload = payload_of(tensor),
          .type = tensor.type,
          .tensor = read.tensor,
          .written_by = source.written_by[read.tensor]};
}

Stage vector_stage(const TaskSource& source, const OperatorSet& ops,
                   const std::vector<TensorRead>& reads, const std::vector<TensorId>& writes) {
  Stage stage;
  for (const TensorRead& read : reads) {
    // A scalar is part of the instruction.
    if (!source.graph.tensor(read.tensor).shape.empty()) {
      Stream& stream = stage.reads.emplace_back(read_stream(source, read));
      stage.work += load_work(stream.bytes, stream.type, source.chip.hardware.vector);
      stream.bytes = std::max(stream.bytes, gathered_bursts(source, ops, read.tensor));
    }
  }
  for (const size_t index : ops) {
    const Operator& op = source.graph.operators[index];
    VectorWork work =
        operator_work(source.graph, source.placements, op, source.chip.hardware.vector);
    if (const int64_t each = source.chip.compiler.depthwise_ops; each > 0 && op.runs_on_arrays()) {
      work.alu = checked_mul(useful_macs(source.graph, op), each);
      reread_for_each_tap(source, op, stage.reads);
    }
    stage.work += work;
  }
  for (const TensorId id : writes) {
    stage.writes.push_back({source.placements[id].address, source.placements[id].bytes,
                            Payload::WriteBack, source.graph.tensor(id).type, id});
    stage.work += store_work(source.placements[id].bytes, source.graph.tensor(id).type,
                             source.chip.hardware.vector);
  }
  return stage;
}

void choose_arithmetic(const TaskSource& source, LoopNest& nest, const Operator& op, TensorId lhs,
                       TensorId rhs) {
  using enum DataType;
  // Operands of two types are multiplied as whichever comes first in this list.
  static constexpr std::array kOrder{BFloat16, Float16, Float32, Float8, Float8E5M2,
                                     Int8,     Int4,    Bool,    Int32};
  const DataType operands =
      std::ranges::min(source.graph.tensor(lhs).type, source.graph.tensor(rhs).type, {},
                       [](DataType type) { return std::ranges::find(kOrder, type); });
  const MxuSpec& mxu = source.chip.hardware.mxu;
  nest.type = mxu.multiplied_type(operands);
  for (const Side side : kInputSides) {
    if (const Sparsity weights = nest.operands[side].packing.sparsity; weights.is_sparse()) {
      nest.skipped = mxu.skipped_of(weights);
    }
  }
  if (source.options.matmul_precision) {
    nest.passes = matmul_passes(mxu, operands, *source.options.matmul_precision);
  } else if (operands == Float32 && nest.type == BFloat16) {
    nest.passes = op.passes;
  }
}

}  // namespace tpusim
