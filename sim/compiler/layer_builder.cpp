#include "sim/compiler/layer_builder.h"

#include "models/numerics/integer.h"
#include "sim/workload/functions.h"

namespace tpusim {
namespace {

class LayerBuilder {
 public:
  LayerBuilder(const Graph& graph, const std::vector<Placement>& placements, const ChipConfig& chip,
               const CompileOptions& options)
      : graph_(graph), placements_(placements), chip_(chip), options_(options) {}

  [[nodiscard]] Layer build(const Operator& op) const {
    Layer layer{.name = op.name,
                .op = op.function,
                .members = {op.name},
                .shapes = shapes(op),
                .macs = useful_macs(graph_, op)};
    if (op.kind == OpKind::Matmul || op.kind == OpKind::Convolution) {
      layer.nest = make_loop_nest(graph_, op, placements_);
      choose_arithmetic(*layer.nest, op);
      layer.tensors = {{read(op.inputs[0]), read(op.inputs[1]), write(op.output)}};
    } else {
      layer.stages[Side::Out] = vector_stage(op);
    }
    return layer;
  }

 private:
  [[nodiscard]] const Placement& placed(TensorId id) const {
    return placements_[static_cast<size_t>(id)];
  }

  /// Operands of two types are multiplied as the narrower, as mixed precision casts its weights.
  void choose_arithmetic(LoopNest& nest, const Operator& op) const {
    const DataType operands =
        std::min(graph_.tensor(op.inputs[0]).type, graph_.tensor(op.inputs[1]).type,
                 [](DataType a, DataType b) { return element_bytes(a) < element_bytes(b); });
    const MxuSpec& mxu = chip_.hardware.mxu;
    nest.type = mxu.multiplied_type(operands);
    nest.passes =
        matmul_passes(mxu, operands, options_.matmul_precision.value_or(MatmulPrecision::Default));
  }

  [[nodiscard]] Stream read(TensorId id) const {
    const TensorKind kind = graph_.tensor(id).kind;
    const bool weights = kind == TensorKind::Parameter || kind == TensorKind::Constant;
    return {placed(id).address, placed(id).bytes, weights ? Payload::Weights : Payload::Activations,
            graph_.tensor(id).type};
  }

  [[nodiscard]] Stream write(TensorId id) const {
    return {placed(id).address, placed(id).bytes, Payload::WriteBack, graph_.tensor(id).type};
  }

  [[nodiscard]] Stage vector_stage(const Operator& op) const {
    Stage stage{.writes = {write(op.output)}};
    for (const TensorId input : op.inputs) {
      stage.reads.push_back(read(input));
    }
    if (op.kind == OpKind::Gather || op.function == "slice") {
      stage.reads[0].bytes = std::min(stage.reads[0].bytes, placed(op.output).bytes);
    }
    for (const Stream& stream : stage.reads) {
      stage.work.loads += stream.bytes;
    }
    stage.work.stores = stage.writes[0].bytes;
    const bool by_output = op.kind == OpKind::Elementwise || op.kind == OpKind::Pooling;
    int64_t elements = placed(by_output ? op.output : op.inputs[0]).elements;
    for (const Window& window : op.windows) {
      elements = checked_mul(elements, window.size);
    }
    stage.work.alu = checked_mul(elements, find_function(op.function)->cost.alu);
    return stage;
  }

  [[nodiscard]] std::string shapes(const Operator& op) const {
    std::string text;
    for (const TensorId input : op.inputs) {
      text += (text.empty() ? "" : ", ") + format_shape(graph_.tensor(input).shape);
    }
    return text + " -> " + format_shape(graph_.tensor(op.output).shape);
  }

  const Graph& graph_;
  const std::vector<Placement>& placements_;
  const ChipConfig& chip_;
  const CompileOptions& options_;
};

}  // namespace

std::vector<Layer> build_layers(const Graph& graph, const std::vector<Placement>& placements,
                                const ChipConfig& chip, const CompileOptions& options) {
  const LayerBuilder builder(graph, placements, chip, options);
  std::vector<Layer> layers;
  for (const Operator& op : graph.operators) {
    layers.push_back(builder.build(op));
  }
  return layers;
}

}  // namespace tpusim
