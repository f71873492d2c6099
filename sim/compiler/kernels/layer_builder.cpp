#include "sim/compiler/kernels/layer_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sim/compiler/kernels/grouped.h"
#include "sim/compiler/memory/live_ranges.h"
#include "sim/compiler/partition/torus.h"

namespace tpusim {
namespace {

bool is_depthwise(const Graph& graph, const Operator& op) {
  const auto* conv = std::get_if<ConvolutionAttrs>(&op.attributes);
  if (conv == nullptr || conv->groups == 1) {
    return false;
  }
  const TensorId image = conv->form == ConvolutionForm::Transposed ? op.result() : op.inputs[0];
  return graph.tensor(image).shape[1] == conv->groups;
}

class LayerBuilder {
 public:
  LayerBuilder(const Graph& graph, const Placements& placements,
               const std::vector<FusedGroup>& groups, const ChipConfig& chip,
               const CompileOptions& options, const Mesh& mesh)
      : graph_(graph),
        placements_(placements),
        groups_(groups),
        chip_(chip),
        unit_(chip.hardware.vector),
        options_(options),
        torus_(chip, mesh),
        users_(graph),
        views_(graph.tensors.size()),
        written_by_(graph.tensors.size(), -1) {
    for (const Operator& op : graph.operators) {
      if (placements.is_view(op)) {
        views_[placements[op.result()].storage].push_back(op.name);
      }
    }
  }

  Layer build(const FusedGroup& group, size_t end) {
    const Operator& main = main_operator(graph_, group);
    const auto* collective = std::get_if<CollectiveAttrs>(&main.attributes);
    const bool once = main.phase == Phase::Update || (collective && collective->of_gradients);
    Layer layer{
        .name = layer_name(graph_, group),
        .op = std::string(info(main.opcode).name) +
              (main.is_gradient && !group.matrix ? "_grad" : ""),
        .members = members(group),
        .shapes = collective ? fmt::format("{} bytes", sent_bytes(main).count()) : shapes(main),
        .macs = group.repeated ? 0 : useful_macs(graph_, main) / main.copies,
        .phase = collective ? Phase::Exchange : (group.repeated ? Phase::Backward : main.phase),
        .runs = once ? 1 : options_.accumulate.value_or(1)};
    if (collective) {
      layer.task = exchange_task(main, end);
    } else if (main.kind() == OpKind::Attention) {
      layer.task = attention_task(group, main);
    } else if (group.matrix) {
      layer.task = matrix_task(group, main);
    } else {
      layer.task = vector_stage(group.ops, group.reads, group.writes);
    }
    for (const TensorId id : group.writes) {
      written_by_[id] = built_;
    }
    for (size_t i = 0; collective && collective->of_gradients && i < main.inputs.size(); ++i) {
      written_by_[placements_[main.inputs[i]].storage] = built_;
    }
    ++built_;
    return layer;
  }

 private:
  [[nodiscard]] MatrixTask matrix_task(const FusedGroup& group, const Operator& op) const {
    MatrixTask task{make_loop_nest(graph_, op, placements_)};
    choose_arithmetic(task.nest, op, op.inputs[0], op.inputs[1]);
    task.nest.taps_per_fold = taps_per_fold(op);
    add_input(task, group, Side::Lhs, op.inputs[0]);
    add_input(task, group, Side::Rhs, op.inputs[1]);
    add_result(task, group);
    if (const auto* labels = std::get_if<MatmulLabels>(&op.attributes)) {
      // Where the rows are summed over, an expert's sums wait in VMEM from one tile to the next.
      const bool is_summed = task.nest.axes[task.nest.row_axis].role == Role::K;
      task.visits =
          plan_visits(labels->expert_rows, is_summed ? 0 : chip_.compiler.expert_tile_rows);
    }
    if (chip_.compiler.depthwise_on_vector && is_depthwise(graph_, op)) {
      task.on_vector_unit = vector_stage(group.ops, group.reads, group.writes);
    }
    return task;
  }

  [[nodiscard]] AttentionTask attention_task(const FusedGroup& group, const Operator& op) const {
    AttentionTask task{.attrs = op.as<AttentionAttrs>()};
    const AttentionAttrs& attrs = task.attrs;
    task.nest.axes = {{attrs.groups, Role::Group},
                      {attrs.heads, Role::M},
                      {attrs.queries, Role::M},
                      {attrs.keys, Role::N}};
    task.nest.unsplit.set(AttentionTask::Heads, task.keys_are_outer())
        .set(AttentionTask::Queries)
        .set(AttentionTask::Keys);
    const std::span<const TensorId> operands = std::span(op.inputs).subspan(
        op.is_gradient ? 1 : 0, op.inputs.size() - (op.is_gradient ? 3 : 0));
    choose_arithmetic(task.nest, op, operands[0], operands[1]);

    const auto among = [&](std::span<const TensorId> ids, TensorId storage) {
      return std::ranges::any_of(ids,
                                 [&](TensorId id) { return placements_[id].storage == storage; });
    };
    for (const TensorRead& read : group.reads) {
      const bool is_term = among(operands.subspan(3), read.tensor);
      Stage& side = among(operands.subspan(1, 2), read.tensor)
                        ? task.keys
                        : (is_term ? task.terms : task.queries);
      const Stream& stream = side.reads.emplace_back(read_stream(read));
      if (!is_term && !chip_.hardware.mxu.takes(stream.type, task.nest.type)) {
        side.work += load_work(stream.bytes, stream.type, unit_);
        side.work += store_work(bytes_of(task.nest.type, placements_[read.tensor].elements),
                                task.nest.type, unit_);
      }
    }
    const Stage written = vector_stage({}, {}, group.writes);
    Stage& outer = task.keys_are_outer() ? task.keys : task.queries;
    outer.writes = written.writes;
    outer.work += written.work;
    return task;
  }

  /// The larger of its inputs and its result, which are sent without their padding.
  [[nodiscard]] Bytes sent_bytes(const Operator& op) const {
    Bytes bytes;
    for (const TensorId id : op.inputs) {
      bytes += graph_.tensor(id).bytes();
    }
    return op.opcode == Opcode::AllGather ? graph_.tensor(op.result()).bytes() : bytes;
  }

  [[nodiscard]] ExchangeTask exchange_task(const Operator& op, size_t end) const {
    const auto& attrs = op.as<CollectiveAttrs>();
    ExchangeTask task{torus_.route(op.opcode, attrs.among, sent_bytes(op)), -1, end};
    task.collective.source = placements_[op.inputs[0]].address;
    task.collective.destination =
        placements_[attrs.of_gradients ? op.inputs[0] : op.result()].address;
    for (const TensorId id : attrs.of_gradients ? op.inputs : op.results) {
      task.results.push_back(placements_[id].storage);
    }
    for (const TensorId id : op.inputs) {
      task.after_layer = std::max(task.after_layer, written_by_[placements_[id].storage]);
    }
    const auto is_matmul = [&](size_t at) { return at < groups_.size() && groups_[at].matrix; };
    if (const int64_t parts = attrs.among[MeshAxis::Tensor];
        parts > 1 && chip_.compiler.collective_matmul) {
      const bool follows_writer = task.after_layer + 1 == built_ && is_matmul(built_ - 1);
      task.parts_with_reader = op.opcode == Opcode::AllGather && is_matmul(end) ? parts : 0;
      task.parts_with_writer = op.opcode == Opcode::ReduceScatter && follows_writer ? parts : 0;
    }
    return task;
  }

  /// A view is listed with the first layer that touches its storage.
  std::vector<std::string> members(const FusedGroup& group) {
    std::vector<std::string> names;
    const auto add_views = [&](TensorId id) {
      for (std::string& name : std::exchange(views_[placements_[id].storage], {})) {
        names.push_back(std::move(name));
      }
    };
    for (const size_t index : group.ops) {
      const Operator& op = graph_.operators[index];
      std::ranges::for_each(op.inputs, add_views);
      names.push_back(op.name);
      std::ranges::for_each(op.results, add_views);
    }
    return names;
  }

  [[nodiscard]] std::string shapes(const Operator& op) const {
    std::string text;
    for (const TensorId input : op.inputs) {
      text += (text.empty() ? "" : ", ") + format_shape(graph_.tensor(input).shape);
    }
    return text + " -> " + format_shape(graph_.tensor(op.result()).shape);
  }

  /// An input with few features would leave most of a fold empty, so the compiler may lay the taps
  /// of one row of the filter side by side, as it would if they were features.
  [[nodiscard]] int64_t taps_per_fold(const Operator& op) const {
    const auto* conv = std::get_if<ConvolutionAttrs>(&op.attributes);
    const bool narrow = conv && conv->form == ConvolutionForm::Forward && conv->groups == 1 &&
                        graph_.tensor(op.inputs[0]).shape[1] <= chip_.compiler.narrow_input;
    return narrow ? conv->windows.back().size : 1;
  }

  /// Operands of two types are multiplied as the first of these that either has.
  void choose_arithmetic(LoopNest& nest, const Operator& op, TensorId lhs, TensorId rhs) const {
    using enum DataType;
    static constexpr std::array kOrder{BFloat16, Float16, Float32, Float8, Float8E5M2,
                                       Int8,     Int4,    Bool,    Int32};
    const DataType operands =
        std::ranges::min(graph_.tensor(lhs).type, graph_.tensor(rhs).type, {},
                         [](DataType type) { return std::ranges::find(kOrder, type); });
    const MxuSpec& mxu = chip_.hardware.mxu;
    nest.type = mxu.multiplied_type(operands);
    for (const Side side : kInputSides) {
      if (mxu.skips_zeros && nest.operands[side].packing.sparsity.is_sparse()) {
        nest.skipped = nest.operands[side].packing.sparsity;
      }
    }
    if (options_.matmul_precision) {
      nest.passes = matmul_passes(mxu, operands, *options_.matmul_precision);
    } else if (operands == Float32 && nest.type == BFloat16) {
      nest.passes = op.passes;
    }
  }

  [[nodiscard]] Stream read_stream(const TensorRead& read) const {
    const Tensor& tensor = graph_.tensor(read.tensor);
    return {.address = placements_[read.tensor].address,
            .bytes = read.bytes,
            .payload = payload_of(tensor),
            .type = tensor.type,
            .tensor = read.tensor,
            .written_by = written_by_[read.tensor]};
  }

  /// HBM gives at least a whole burst for each row that is gathered from the table.
  [[nodiscard]] Bytes gathered_bursts(const OperatorSet& ops, TensorId table) const {
    Bytes bytes;
    for (const size_t index : ops) {
      const Operator& op = graph_.operators[index];
      if (op.kind() == OpKind::Gather && placements_[op.inputs[0]].storage == table &&
          !chip_.hardware.ideal_memory()) {
        bytes += chip_.hardware.hbm.burst_bytes() * indexed_rows(graph_, op);
      }
    }
    return bytes;
  }

  [[nodiscard]] Stage vector_stage(const OperatorSet& ops, const std::vector<TensorRead>& reads,
                                   const std::vector<TensorId>& writes) const {
    Stage stage;
    for (const TensorRead& read : reads) {
      // A scalar is part of the instruction.
      if (!graph_.tensor(read.tensor).shape.empty()) {
        Stream& stream = stage.reads.emplace_back(read_stream(read));
        stage.work += load_work(stream.bytes, stream.type, unit_);
        stream.bytes = std::max(stream.bytes, gathered_bursts(ops, read.tensor));
      }
    }
    for (const size_t index : ops) {
      stage.work += operator_work(graph_, placements_, graph_.operators[index], unit_);
    }
    for (const TensorId id : writes) {
      stage.writes.push_back({placements_[id].address, placements_[id].bytes, Payload::WriteBack,
                              graph_.tensor(id).type, id});
      stage.work += store_work(placements_[id].bytes, graph_.tensor(id).type, unit_);
    }
    return stage;
  }

  /// A stream with as many elements as the operand moves in the operand's own tiles. If there is
  /// none, the operand exists only in VMEM.
  static void move_as_operand(MatrixTask& task, Side side, std::vector<Stream>& streams,
                              int64_t elements) {
    const auto found = std::ranges::find(streams, elements, [](const Stream& stream) {
      return element_bits(stream.type) < 8 ? 0
                                           : elements_in(stream.bytes, element_bits(stream.type));
    });
    Operand& operand = task.nest.operands[side];
    operand.is_stored = found != streams.end();
    if (operand.is_stored) {
      task.tensors[side] = *found;
      operand.element_bits = element_bits(found->type);
      streams.erase(found);
    }
  }

  [[nodiscard]] bool has_free_layout(TensorId id) const {
    const Placement& placement = placements_[id];
    return graph_.tensor(placement.storage).kind == TensorKind::Parameter &&
           placement.layout.lanes * placement.layout.sublanes == 1 &&
           users_.of(placement.storage).size() == 1 && users_.of(id).size() == 1;
  }

  void add_input(MatrixTask& task, const FusedGroup& group, Side side, TensorId id) const {
    const Placement& operand = placements_[id];
    const DataType multiplied = task.nest.type;
    const OperatorSet before = ancestors(graph_, placements_, group.ops, {id});
    const TensorRead whole{operand.storage, operand.bytes};
    if (before.empty() && chip_.hardware.mxu.takes(graph_.tensor(id).type, multiplied)) {
      task.tensors[side] = read_stream(whole);
      task.nest.operands[side].in_tile_order |= side == Side::Rhs && has_free_layout(id);
      return;
    }
    Stage& stage = task.stages[side];
    stage = vector_stage(
        before, before.empty() ? std::vector{whole} : outside_reads(graph_, placements_, before),
        {});
    stage.work += store_work(bytes_of(multiplied, operand.elements), multiplied, unit_);
    if (Operand& tiles = task.nest.operands[side]; tiles.is_packed()) {
      tiles.is_stored = false;
      tiles.element_bits = element_bits(multiplied);
      tiles.packing.scale_block = 0;
      task.tensors[side].payload =
          stage.reads.empty() ? Payload::Activations : stage.reads.front().payload;
    } else {
      move_as_operand(task, side, stage.reads, operand.elements);
    }
  }

  void add_result(MatrixTask& task, const FusedGroup& group) const {
    const TensorId sums = graph_.operators[*group.matrix].result();
    OperatorSet others = group.ops;
    std::erase(others, *group.matrix);
    const OperatorSet after = ancestors(graph_, placements_, others, group.writes);
    std::vector<TensorRead> reads = outside_reads(graph_, placements_, after);
    std::erase_if(reads, [&](const TensorRead& read) { return read.tensor == sums; });

    Stage& stage = task.stages[Side::Out];
    stage = vector_stage(after, reads, group.writes);
    stage.work.loads += Bytes(placements_[sums].elements) * kAccumulatorBytes;
    move_as_operand(task, Side::Out, stage.writes, placements_[sums].elements);
    // The accumulators round their own sums, though to fp16 only in arrays that multiply it.
    const bool to_foreign_type =
        graph_.tensor(sums).type == DataType::Float16 && task.nest.type != DataType::Float16;
    // Each block of weights that shares a scale gives a sum of its own to be scaled.
    const Operator& op = graph_.operators[*group.matrix];
    const int64_t block = graph_.tensor(op.inputs[1]).packing.scale_block;
    if (block > 0) {
      stage.work.alu += std::max(placements_[sums].elements, 2 * (useful_macs(graph_, op) / block));
    } else if (after.empty() && !to_foreign_type && stage.writes.empty()) {
      stage = {};
    }
  }

  const Graph& graph_;
  const Placements& placements_;
  const std::vector<FusedGroup>& groups_;
  const ChipConfig& chip_;
  const VectorSpec& unit_;
  const CompileOptions& options_;
  Torus torus_;
  Users users_;
  std::vector<std::vector<std::string>> views_;
  std::vector<int> written_by_;
  int built_ = 0;
};

}  // namespace

std::vector<Layer> build_layers(const Graph& graph, const Placements& placements,
                                const std::vector<FusedGroup>& groups, const ChipConfig& chip,
                                const CompileOptions& options, const Mesh& mesh) {
  LayerBuilder builder(graph, placements, groups, chip, options, mesh);
  const std::vector<size_t> ends = find_ends(graph, groups);
  std::vector<Layer> layers;
  layers.reserve(groups.size());
  for (const FusedGroup& group : groups) {
    layers.push_back(builder.build(group, ends[layers.size()]));
  }
  return layers;
}

}  // namespace tpusim
