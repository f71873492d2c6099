// The transformer operators of opset 23.
#include <algorithm>

#include "sim/workload/onnx/rules.h"

namespace tpusim::onnx {
namespace {

/// As [batch, heads, tokens, features].
TensorId by_heads(Site& site, size_t input, std::string_view count) {
  const Shape shape = site.in_shape(input);
  if (shape.size() == 4) {
    return site.in(input);
  }
  require(shape.size() == 3, "input {} is {}; it needs 3 or 4 axes", input + 1,
          format_shape(shape));
  return site.transpose(site.reshape(site.in(input), {shape[0], shape[1], site.integer(count), -1}),
                        {0, 2, 1, 3});
}

/// Back to the rank of the first input.
TensorId merge_heads(Site& site, TensorId x) {
  const Shape shape = site.in_shape(0);
  return shape.size() == 4
             ? x
             : site.reshape(site.transpose(x, {0, 2, 1, 3}), {shape[0], shape[1], -1});
}

TensorId with_past(Site& site, size_t input, size_t past) {
  const TensorId fresh = by_heads(site, input, "kv_num_heads");
  const bool has_past = site.has(past) && element_count(site.in_shape(past)) > 0;
  return has_past ? site.draft.builder.concat(site.name("cache"), {site.in(past), fresh}, 2)
                  : fresh;
}

Ids attention(Site& site) {
  GraphBuilder& builder = site.draft.builder;
  const TensorId queries = by_heads(site, 0, "q_num_heads");
  const TensorId keys = with_past(site, 1, 4);
  const TensorId values = with_past(site, 2, 5);
  const Shape q = site.shape(queries);
  const Shape k = site.shape(keys);
  require(k[1] > 0 && q[1] % k[1] == 0, "{} heads of keys do not divide {} of queries", k[1], q[1]);
  const auto grouped = [&](TensorId x) {
    return site.reshape(x, {q[0], k[1], q[1] / k[1], q[2], -1});
  };
  const auto ungrouped = [&](TensorId x) { return site.reshape(x, {q[0], q[1], q[2], -1}); };
  const TensorId grouped_queries = grouped(queries);
  TensorId scores = site.scale(ungrouped(
      builder.einsum(site.name("scores"), grouped_queries, keys, {"bhgsd", "bhtd", "bhgst"})));
  if (site.has(3)) {
    scores = site.map("add", {scores, site.in(3)});
  }
  if (site.integer("is_causal", 0) != 0) {
    scores = site.map("add", {scores, site.constant({q[2], k[2]}, site.type(scores))});
  }
  if (site.real("softcap", 0) != 0) {
    scores = site.scale(site.map("tanh", {site.scale(scores)}));
  }
  const TensorId weights =
      grouped(builder.normalize(site.name("softmax"), "softmax", {scores}, {-1}));
  const TensorId context =
      builder.einsum(site.name("context"), weights, values, {"bhgst", "bhtd", "bhgsd"});
  return {merge_heads(site, ungrouped(context)), keys, values, scores};
}

Ids rotary(Site& site) {
  const TensorId x = by_heads(site, 0, "num_heads");
  const Shape shape = site.shape(x);
  const auto angles = [&](size_t input) {
    TensorId table = site.in(input);
    if (Tensor& stored = site.draft.builder.tensor(table); stored.kind == TensorKind::Parameter) {
      stored.kind = TensorKind::Constant;
    }
    if (site.has(3)) {
      table = site.draft.builder.gather(site.name("gather"), table, site.in(3));
    }
    require(site.shape(table).size() == 3, "the angles must be [batch, tokens, features / 2]");
    return site.reshape(table, {site.shape(table)[0], 1, shape[2], -1});
  };
  return {merge_heads(site,
                      site.emit(OpKind::Elementwise, "rotary", {x, angles(1), angles(2)}, shape))};
}

}  // namespace

Rules attention_rules() { return {{"Attention", attention}, {"RotaryEmbedding", rotary}}; }

}  // namespace tpusim::onnx
