// The fused operators that ONNX Runtime's optimizer writes, each split back into plain operators.
#include <algorithm>
#include <numeric>

#include "sim/support/text.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

TensorId plus(NodeContext& context, TensorId x, size_t input) {
  return context.has(input) ? context.map(Opcode::Add, {x, context.in(input)}) : x;
}

TensorId activated(NodeContext& context, TensorId x) {
  const std::string name = context.text("activation", "");
  if (name.empty()) {
    return x;
  }
  const Rule* rule = find_rule(name);
  if (rule == nullptr || info(rule->opcode).kind != OpKind::Elementwise) {
    refuse("the activation {} is not modelled; export the model without optimizing it",
           quote(name));
  }
  return context.map(rule->opcode, {x});
}

Ids fused_gemm(NodeContext& context) {
  return {activated(context, context.apply("Gemm", context.inputs)[0])};
}

Ids fused_convolution(NodeContext& context) {
  return {activated(context, plus(context, context.apply("Conv", context.inputs)[0], 3))};
}

/// Transposes an operand of FusedMatMul as its attributes ask. `transBatch` moves the first axis to
/// just before the last, and `trans` then swaps the last two axes.
TensorId oriented(NodeContext& context, size_t input, const std::string& side) {
  Integers order(context.in_shape(input).size());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() > 1 && context.integer("transBatch" + side, 0) != 0) {
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  }
  if (order.size() > 1 && context.integer("trans" + side, 0) != 0) {
    std::iter_swap(order.end() - 1, order.end() - 2);
  }
  return context.transpose(context.in(input), order);
}

Ids fused_matmul(NodeContext& context) {
  context.is_named = true;
  const Ids operands{oriented(context, 0, "A"), oriented(context, 1, "B")};
  context.is_named = false;
  const TensorId out = context.apply("MatMul", operands)[0];
  return {context.real("alpha", 1) != 1 ? context.scale(out) : out};
}

Ids biased_activation(NodeContext& context) {
  return {context.map(context.opcode, {plus(context, context.in(0), 1)})};
}

Ids matmul_gelu(NodeContext& context) {
  const TensorId product = context.apply("MatMul", {context.in(0), context.in(1)})[0];
  return {context.map(Opcode::Gelu, {plus(context, product, 2)})};
}

Ids split_gelu(NodeContext& context) {
  const TensorId x = plus(context, context.in(0), 1);
  const int last = resolve_axis(-1, context.shape(x));
  const Ids halves = context.split(x, last, Integers(2, context.shape(x)[last] / 2));
  return {context.map(Opcode::Mul, {halves[0], context.map(Opcode::Gelu, {halves[1]})})};
}

Ids bias_add(NodeContext& context) { return {plus(context, plus(context, context.in(0), 1), 2)}; }

Ids bias_softmax(NodeContext& context) {
  return context.apply("Softmax", {plus(context, context.in(0), 1)}, {{"axis", -1}});
}

/// Lowers a residual addition fused with a norm. The outputs are the normalized tensor, its two
/// statistics, and the sum before the norm.
Ids skip_norm(NodeContext& context) {
  const bool has_shift = context.opcode == Opcode::LayerNorm;
  const TensorId sum = plus(context, plus(context, context.in(0), has_shift ? 4 : 3), 1);
  Ids operands{sum, context.in(2)};
  if (has_shift && context.has(3)) {
    operands.push_back(context.in(3));
  }
  const auto mean = [&](size_t output) {
    return context.wants(output) ? context.draft.builder.reduce(context.name("mean"),
                                                                Opcode::ReduceMean, sum, {-1}, true)
                                 : kAbsent;
  };
  return {
      context.draft.builder.normalize(context.name(context.opcode), context.opcode, operands, {-1}),
      mean(1), mean(2), sum};
}

/// Lowers EmbedLayerNormalization. The outputs are the normalized tensor, each example's number of
/// tokens, and the sum of the embeddings before the norm.
Ids embedding_norm(NodeContext& context) {
  GraphBuilder& builder = context.draft.builder;
  const Shape ids = context.in_shape(0);
  require(ids.size() == 2, "the ids are {}; they must be [batch, tokens]", format_shape(ids));
  const auto rows = [&](size_t table, TensorId indices) {
    return builder.gather(context.name("gather"), context.in(table), indices);
  };
  Ids terms{rows(2, context.in(0)),
            rows(3, context.has(8) ? context.in(8) : context.constant({ids[1]}, DataType::Int32))};
  if (context.has(1)) {
    terms.push_back(rows(4, context.in(1)));
  }
  const TensorId sum = context.map(Opcode::Add, terms);
  return {context.apply("LayerNormalization", {sum, context.in(5), context.in(6)})[0],
          context.has(7)
              ? builder.reduce(context.name("lengths"), Opcode::ReduceSum, context.in(7), {1})
              : context.constant({ids[0]}, DataType::Int32),
          sum};
}

Ids runtime_group_norm(NodeContext& context) {
  const bool is_last = context.integer("channels_last", 1) != 0;
  Ids operands = context.given();
  operands[0] = is_last ? context.features_first(operands[0]) : operands[0];
  TensorId out =
      context.apply("GroupNormalization", operands, {{"num_groups", context.real("groups")}})[0];
  out = context.integer("activation", 0) != 0 ? context.map(Opcode::Silu, {out}) : out;
  return {is_last ? context.features_last(out) : out};
}

Ids max_pool_features_last(NodeContext& context) {
  return {
      context.features_last(context.apply("MaxPool", {context.features_first(context.in(0))})[0])};
}

// ONNX Runtime's nchwc operators store an image's features in blocks. The only effect here is that
// the number of features is rounded up to whole blocks.

Ids blocked(NodeContext& context) {
  return context.apply(context.node.type.substr(context.node.type.rfind('.') + 1), context.inputs);
}

Ids blocked_convolution(NodeContext& context) {
  context.draft.warnings.insert(
      "ONNX Runtime laid this model out for a CPU, and any features that it added to fill its "
      "blocks "
      "count as work; save it at ORT_ENABLE_EXTENDED for the model's own MACs");
  Shape image = context.in_shape(0);
  const Shape filter = context.in_shape(1);
  if (image.size() > 1 && filter.size() > 1) {
    const int64_t features = element_count({filter[1], context.integer("group", 1)});
    if (std::exchange(image[1], features) < features) {
      context.inputs[0] = context.emit(Opcode::Pad, {context.in(0)}, image);
    }
  }
  return fused_convolution(context);
}

Ids into_blocks(NodeContext& context) {
  return {context.integer("channels_last", 0) != 0 ? context.features_first(context.in(0))
                                                   : context.in(0)};
}

Ids out_of_blocks(NodeContext& context) {
  const TensorId out = context.part(context.in(0), resolve_axis(1, context.in_shape(0)),
                                    context.integer("channels"));
  return {context.integer("channels_last", 0) != 0 ? context.features_last(out) : out};
}

}  // namespace

Rules runtime_rules() {
  return {{"com.microsoft.FusedGemm", fused_gemm},
          {"com.microsoft.FusedConv", fused_convolution},
          {"com.microsoft.FusedMatMul", fused_matmul},
          {"com.microsoft.TransposeMatMul", fused_matmul},
          {"com.microsoft.GemmFastGelu", matmul_gelu},
          {"com.microsoft.Gelu", biased_activation, Opcode::Gelu},
          {"com.microsoft.FastGelu", biased_activation, Opcode::Gelu},
          {"com.microsoft.BiasGelu", biased_activation, Opcode::Gelu},
          {"com.microsoft.QuickGelu", biased_activation, Opcode::Silu},
          {"com.microsoft.BiasSplitGelu", split_gelu},
          {"com.microsoft.BiasAdd", bias_add},
          {"com.microsoft.BiasSoftmax", bias_softmax},
          {"com.microsoft.SkipLayerNormalization", skip_norm, Opcode::LayerNorm},
          {"com.microsoft.SkipSimplifiedLayerNormalization", skip_norm, Opcode::RmsNorm},
          {"com.microsoft.EmbedLayerNormalization", embedding_norm},
          {"com.microsoft.GroupNorm", runtime_group_norm},
          {"com.microsoft.NhwcMaxPool", max_pool_features_last},
          {"com.microsoft.nchwc.Conv", blocked_convolution},
          {"com.microsoft.nchwc.MaxPool", blocked},
          {"com.microsoft.nchwc.AveragePool", blocked},
          {"com.microsoft.nchwc.GlobalMaxPool", blocked},
          {"com.microsoft.nchwc.GlobalAveragePool", blocked},
          {"com.microsoft.nchwc.Upsample", blocked},
          {"com.microsoft.nchwc.ReorderInput", into_blocks},
          {"com.microsoft.nchwc.ReorderOutput", out_of_blocks}};
}

}  // namespace tpusim::onnx
