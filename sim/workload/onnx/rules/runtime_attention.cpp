// ONNX Runtime's attention operators, lowered through the rule for ONNX's own Attention.
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

TensorId optional(const NodeContext& context, size_t input) {
  return context.has(input) ? context.in(input) : kAbsent;
}

Shape tokens_shape(const NodeContext& context) {
  Shape shape = context.in_shape(0);
  require(shape.size() == 3, "the input is {}; it must be [batch, tokens, features]",
          format_shape(shape));
  return shape;
}

/// Combines a mask of keys and a bias into one term to add to the scores. A mask of rank 1 holds
/// sequence lengths.
TensorId score_bias(NodeContext& context, size_t mask_input, size_t bias_input) {
  if (!context.has(mask_input)) {
    return optional(context, bias_input);
  }
  TensorId mask = context.in(mask_input);
  if (context.shape(mask).size() == 1) {
    mask = context.part(mask, 0, context.in_shape(0)[0]);
  }
  Shape shape = context.shape(mask);
  require(!shape.empty() && shape.size() <= 4, "the mask is {}; it needs 1 to 4 axes",
          format_shape(shape));
  shape.insert(shape.begin() + 1, 4 - shape.size(), 1);
  mask = context.reshape(mask, shape);
  return context.has(bias_input) ? context.map(Opcode::Add, {context.in(bias_input), mask}) : mask;
}

TensorId rotated(NodeContext& context, TensorId x) {
  if (context.integer("do_rotary", 0) == 0) {
    return x;
  }
  const TensorId angles = context.constant({context.shape(x)[1], 1}, context.type(x));
  return context.emit(Opcode::Rotary, {x, angles, angles}, context.shape(x));
}

/// Applies the rule for ONNX's own Attention. `operands` are in the order of that operator's
/// inputs.
Ids attend(NodeContext& context, Ids operands, bool is_causal) {
  const double heads = context.real("num_heads");
  return context.apply("Attention", std::move(operands),
                       {{"q_num_heads", heads},
                        {"kv_num_heads", context.real("kv_num_heads", heads)},
                        {"is_causal", is_causal ? 1 : 0}});
}

/// com.microsoft.Attention, which projects its own input, and whose cache holds the keys and the
/// values in one tensor.
Ids projecting(NodeContext& context) {
  tokens_shape(context);
  TensorId all = context.apply("MatMul", {context.in(0), context.in(1)})[0];
  all = context.has(2) ? context.map(Opcode::Add, {all, context.in(2)}) : all;
  require(context.shape(all).size() == 3, "the weights must be a matrix");
  Integers sizes = context.list("qkv_hidden_sizes");
  sizes.resize(3, context.shape(all)[2] / 3);
  const Ids parts = context.split(all, 2, sizes);
  Ids operands{rotated(context, parts[0]), rotated(context, parts[1]), parts[2],
               score_bias(context, 3, 5)};
  if (context.has(4)) {
    const Shape past = context.in_shape(4);
    require(past.size() == 5, "the cache must be [2, batch, heads, tokens, features]");
    for (const TensorId half : context.split(context.in(4), 0, {1, 1})) {
      operands.push_back(context.reshape(half, {past.begin() + 1, past.end()}));
    }
  }
  const Ids results = attend(context, operands, context.integer("unidirectional", 0) != 0);
  return {results[0], context.wants(1) ? context.stack({results[1], results[2]}, 0) : kAbsent};
}

Ids multi_head(NodeContext& context) {
  const int64_t width = tokens_shape(context)[2];
  Ids operands{context.in(0),        context.in(1),       context.in(2), score_bias(context, 4, 5),
               optional(context, 6), optional(context, 7)};
  if (context.has(3)) {
    const TensorId all = context.reshape(context.in(3), {-1});
    const Ids biases = context.split(all, 0, {width, width, context.shape(all)[0] - 2 * width});
    for (size_t input = 0; input < biases.size(); ++input) {
      if (context.in_shape(input).size() == 3) {
        operands[input] = context.map(Opcode::Add, {operands[input], biases[input]});
      }
    }
  }
  return attend(context, operands, context.integer("unidirectional", 0) != 0);
}

/// GroupQueryAttention. If no keys are given, the first input holds the queries, keys and values.
Ids grouped(NodeContext& context) {
  const int64_t width = tokens_shape(context)[2];
  Ids parts{context.in(0), optional(context, 1), optional(context, 2)};
  if (!context.has(1)) {
    const int64_t heads = context.integer("num_heads");
    const int64_t groups = context.integer("kv_num_heads");
    require(heads > 0 && groups > 0, "the numbers of heads must be at least 1");
    const int64_t shared = width / (heads + 2 * groups) * groups;
    parts = context.split(context.in(0), 2, {width - 2 * shared, shared, shared});
  }
  require(context.shape(parts[1]).size() == 3, "the keys must be [batch, tokens, features]");
  return attend(context,
                {rotated(context, parts[0]), rotated(context, parts[1]), parts[2], kAbsent,
                 optional(context, 3), optional(context, 4)},
                true);
}

Ids runtime_rotary(NodeContext& context) {
  const Shape shape = context.in_shape(0);
  const auto angles = [&](size_t input) {
    const TensorId rows = context.draft.builder.gather(
        context.name("gather"), context.fixed(context.in(input)), context.in(1));
    Shape each = context.shape(rows);
    if (each.size() == 3 && shape.size() == 4) {
      each.insert(each.begin() + 1, 1);
    }
    return context.reshape(rows, each);
  };
  return {context.emit(Opcode::Rotary, {context.in(0), angles(2), angles(3)}, shape)};
}

}  // namespace

Rules runtime_attention_rules() {
  return {{"com.microsoft.Attention", projecting},
          {"com.microsoft.MultiHeadAttention", multi_head},
          {"com.microsoft.GroupQueryAttention", grouped},
          {"com.microsoft.RotaryEmbedding", runtime_rotary}};
}

}  // namespace tpusim::onnx
