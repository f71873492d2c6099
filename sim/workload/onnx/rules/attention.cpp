// The transformer operators of opset 23.
#include <algorithm>

#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

/// Returns an input as [batch, heads, tokens, features].
TensorId by_heads(NodeContext& context, size_t input, std::string_view count) {
  const Shape shape = context.in_shape(input);
  if (shape.size() == 4) {
    return context.in(input);
  }
  require(shape.size() == 3, "input {} is {}; it needs 3 or 4 axes", input + 1,
          format_shape(shape));
  return context.transpose(
      context.reshape(context.in(input), {shape[0], shape[1], context.integer(count), -1}),
      {0, 2, 1, 3});
}

/// Merges the heads of `x` back into its features, if the node's first input is [batch, tokens,
/// features] and so has no axis of heads.
TensorId merge_heads(NodeContext& context, TensorId x) {
  const Shape shape = context.in_shape(0);
  return shape.size() == 4
             ? x
             : context.reshape(context.transpose(x, {0, 2, 1, 3}), {shape[0], shape[1], -1});
}

TensorId with_past(NodeContext& context, size_t input, size_t past) {
  const TensorId fresh = by_heads(context, input, "kv_num_heads");
  const bool has_past = context.has(past) && element_count(context.in_shape(past)) > 0;
  return has_past
             ? context.draft.builder.concat(context.name("cache"), {context.in(past), fresh}, 2)
             : fresh;
}

Ids attention(NodeContext& context) {
  GraphBuilder& builder = context.draft.builder;
  const TensorId queries = by_heads(context, 0, "q_num_heads");
  const TensorId keys = with_past(context, 1, 4);
  const TensorId values = with_past(context, 2, 5);
  const Shape q = context.shape(queries);
  const Shape k = context.shape(keys);
  require(k[1] > 0 && q[1] % k[1] == 0, "{} heads of keys do not divide {} of queries", k[1], q[1]);
  const auto grouped = [&](TensorId x) {
    return context.reshape(x, {q[0], k[1], q[1] / k[1], q[2], -1});
  };
  const auto ungrouped = [&](TensorId x) { return context.reshape(x, {q[0], q[1], q[2], -1}); };
  const TensorId grouped_queries = grouped(queries);
  TensorId scores = context.scale(ungrouped(
      builder.einsum(context.name("scores"), grouped_queries, keys, {"bhgsd", "bhtd", "bhgst"})));
  if (context.has(3)) {
    // A mask may be shorter than the keys, and is then padded.
    TensorId mask = context.in(3);
    if (Shape whole = context.in_shape(3);
        !whole.empty() && whole.back() > 1 && whole.back() < k[2]) {
      whole.back() = k[2];
      mask = context.emit(Opcode::Pad, {mask}, whole);
    }
    scores = context.map(Opcode::Add, {scores, mask});
  }
  if (context.integer("is_causal", 0) != 0) {
    // ONNX Runtime's GroupQueryAttention may have a window, and writes -1 for none.
    const int64_t window = std::max<int64_t>(0, context.integer("local_window_size", 0));
    const auto [mask, is_new] = context.draft.causal_masks.try_emplace({q[2], k[2], window});
    if (is_new) {
      mask->second = context.constant({q[2], k[2]}, context.type(scores));
      builder.tensor(mask->second).mask = CausalMask{window};
    }
    scores = context.map(Opcode::Add, {scores, mask->second});
  }
  if (context.real("softcap", 0) != 0) {
    scores = context.scale(context.map(Opcode::Tanh, {context.scale(scores)}));
  }
  const TensorId weights =
      grouped(builder.normalize(context.name("softmax"), Opcode::Softmax, {scores}, {-1}));
  const TensorId mixed =
      builder.einsum(context.name("context"), weights, values, {"bhgst", "bhtd", "bhgsd"});
  return {merge_heads(context, ungrouped(mixed)), keys, values, scores};
}

Ids rotary(NodeContext& context) {
  const TensorId x = by_heads(context, 0, "num_heads");
  const Shape shape = context.shape(x);
  const auto angles = [&](size_t input) {
    TensorId table = context.fixed(context.in(input));
    if (context.has(3)) {
      table = context.draft.builder.gather(context.name("gather"), table, context.in(3));
    }
    require(context.shape(table).size() == 3, "the angles must be [batch, tokens, features / 2]");
    return context.reshape(table, {context.shape(table)[0], 1, shape[2], -1});
  };
  return {merge_heads(context, context.emit(Opcode::Rotary, {x, angles(1), angles(2)}, shape))};
}

}  // namespace

Rules attention_rules() { return {{"Attention", attention}, {"RotaryEmbedding", rotary}}; }

}  // namespace tpusim::onnx
