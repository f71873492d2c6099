// Reductions, and the normalizations that are built on them.
#include <algorithm>
#include <numeric>

#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

Integers axes_from(const Shape& shape, int64_t first) {
  Integers axes(std::max<int64_t>(0, std::ssize(shape) - first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// Evaluates at import the sum, product, minimum or maximum of all of a known vector's elements,
/// since models compute shapes with these reductions.
void evaluate(NodeContext& context, TensorId out) {
  static const std::map<std::string_view, double (*)(double, double)> kSteps{
      {"ReduceSum", [](double a, double b) { return a + b; }},
      {"ReduceProd", [](double a, double b) { return a * b; }},
      {"ReduceMax", [](double a, double b) { return std::max(a, b); }},
      {"ReduceMin", [](double a, double b) { return std::min(a, b); }}};
  const Values* values = context.known(context.in(0));
  const auto step = kSteps.find(context.node.type);
  if (values != nullptr && !values->empty() && step != kSteps.end() &&
      element_count(context.shape(out)) == 1) {
    context.draft.known[out] = {
        std::accumulate(values->begin() + 1, values->end(), values->front(), step->second)};
  }
}

TensorId reduce_listed(NodeContext& context, TensorId x) {
  Integers axes = context.list("axes", 1);
  if (axes.empty() && context.integer("noop_with_empty_axes", 0) == 0) {
    axes = axes_from(context.shape(x), 0);
  }
  return axes.empty() ? x
                      : context.draft.builder.reduce(context.name(context.opcode), context.opcode,
                                                     x, axes, context.integer("keepdims", 1) != 0);
}

Ids reduce(NodeContext& context) {
  const TensorId out = reduce_listed(context, context.in(0));
  evaluate(context, out);
  return {out};
}

Ids reduce_l2(NodeContext& context) { return {context.map(Opcode::Sqrt, reduce(context))}; }
Ids log_sum(NodeContext& context) { return {context.map(Opcode::Log, reduce(context))}; }
Ids log_sum_exp(NodeContext& context) {
  return {context.map(Opcode::Log,
                      {reduce_listed(context, context.map(Opcode::Exp, {context.in(0)}))})};
}

TensorId reduce_over(NodeContext& context, const Integers& axes, bool keeps_axes = true) {
  return context.draft.builder.reduce(context.name(context.opcode), context.opcode, context.in(0),
                                      axes, keeps_axes);
}

Ids global_pool(NodeContext& context) {
  return {reduce_over(context, axes_from(context.in_shape(0), 2))};
}

Ids arg_extreme(NodeContext& context) {
  return {
      context.retype(reduce_over(context, {context.axis(0)}, context.integer("keepdims", 1) != 0),
                     DataType::Int32)};
}

Ids normalize(NodeContext& context, const Ids& operands, const Integers& axes) {
  return {context.draft.builder.normalize(context.name(context.opcode), context.opcode, operands,
                                          axes)};
}

Ids top_k(NodeContext& context) {
  const int axis = context.axis(-1);
  const int64_t count = context.has(1) ? to_integer(context.scalar(1)) : context.integer("k");
  const TensorId best = context.part(normalize(context, {context.in(0)}, {axis})[0], axis, count);
  return {best, context.retype(context.map(Opcode::Convert, {best}), DataType::Int32)};
}

Ids cumulative_sum(NodeContext& context) {
  return normalize(context, {context.in(0)}, {to_integer(context.scalar(1))});
}

/// Before opset 13, Softmax treated all the axes from `axis` on as one.
Ids softmax(NodeContext& context) {
  constexpr int64_t kFirstWithOneAxis = 13;
  return normalize(context, {context.in(0)},
                   context.draft.opset < kFirstWithOneAxis
                       ? axes_from(context.in_shape(0), context.axis(1))
                       : Integers{context.axis(-1)});
}

/// The optional outputs are the mean, except for an RMS norm, and the inverse standard deviation.
Ids layer_norm(NodeContext& context) {
  const Integers axes = axes_from(context.in_shape(0), context.axis(-1));
  Ids outputs = normalize(context, context.given(), axes);
  if (context.wants(1) || context.wants(2)) {
    const auto statistic = [&](Opcode what) {
      return context.draft.builder.reduce(context.name(what), what, context.in(0), axes, true);
    };
    if (context.opcode == Opcode::LayerNorm) {
      outputs.push_back(statistic(Opcode::ReduceMean));
    }
    outputs.push_back(context.map(Opcode::Rsqrt, {statistic(Opcode::ReduceNorm)}));
  }
  return outputs;
}

Ids hardmax(NodeContext& context) {
  return {context.map(Opcode::Compare, {context.in(0), reduce_over(context, {context.axis(-1)})})};
}
Ids instance_norm(NodeContext& context) {
  return normalize(context, context.given(), axes_from(context.in_shape(0), 2));
}
Ids lp_norm(NodeContext& context) {
  return normalize(context, {context.in(0)}, {context.axis(-1)});
}

Ids mean_variance_norm(NodeContext& context) {
  return normalize(context, {context.in(0)},
                   context.attribute("axes") != nullptr ? context.list("axes") : Integers{0, 2, 3});
}

Ids group_norm(NodeContext& context) {
  const Shape shape = context.in_shape(0);
  const int64_t groups = context.integer("num_groups");
  require(shape.size() > 1 && groups > 0 && shape[1] % groups == 0,
          "{} groups do not divide the features of {}", groups, format_shape(shape));
  // The statistics are taken for each feature instead of each group. That is the same work except
  // for a few last additions, and needs no reshape.
  return normalize(context, context.given(), axes_from(shape, shape.size() > 2 ? 2 : 1));
}

Ids batch_norm(NodeContext& context) {
  const Shape shape = context.in_shape(0);
  for (size_t input = 1; input <= 4; ++input) {
    require(shape.size() > 1 && context.in_shape(input) == Shape{shape[1]},
            "input {} is {}; it needs a number for each feature of {}", input + 1,
            format_shape(context.in_shape(input)), format_shape(shape));
  }
  Ids operands = context.given(3);
  for (const TensorId id : {context.in(3), context.in(4)}) {
    // The statistic is copied, since an exporter may share the running mean with a bias that has
    // the same values.
    Tensor statistic = context.draft.builder.tensor(id);
    const bool is_stored =
        std::exchange(statistic.kind, TensorKind::Constant) == TensorKind::Parameter;
    operands.push_back(is_stored ? context.draft.add(statistic) : id);
  }
  Integers axes = axes_from(shape, 1);
  axes[0] = 0;
  // In training mode, the node also outputs the running statistics, and then the batch's
  // statistics.
  return {normalize(context, operands, axes)[0], operands[3], operands[4], operands[3],
          operands[4]};
}

/// Each example's class is picked from axis 1 by comparing its label with every class.
Ids likelihood_loss(NodeContext& context) {
  GraphBuilder& builder = context.draft.builder;
  Shape labels = context.in_shape(1);
  require(!labels.empty(), "the labels need an axis of examples");
  labels.insert(labels.begin() + 1, 1);
  TensorId picked =
      context.map(Opcode::Compare, {context.in(0), context.reshape(context.in(1), labels)});
  if (context.has(2)) {
    picked = context.map(Opcode::Mul, {picked, context.fixed(context.in(2))}, 1);
  }
  const bool is_reduced = context.text("reduction", "mean") != "none";
  return {builder.reduce(context.name("sum"), Opcode::ReduceSum, picked,
                         is_reduced ? axes_from(labels, 0) : Integers{1})};
}

Ids cross_entropy_loss(NodeContext& context) {
  Ids operands = context.given();
  operands[0] = context.draft.builder.normalize(context.name("log_softmax"), Opcode::LogSoftmax,
                                                {operands[0]}, {1});
  return {context.apply("NegativeLogLikelihoodLoss", operands)[0], operands[0]};
}

}  // namespace

Rules reduction_rules() {
  return {{"ReduceSum", reduce, Opcode::ReduceSum},
          {"ReduceMean", reduce, Opcode::ReduceMean},
          {"ReduceMax", reduce, Opcode::ReduceMax},
          {"ReduceMin", reduce, Opcode::ReduceMin},
          {"ReduceProd", reduce, Opcode::ReduceProd},
          {"ReduceL1", reduce, Opcode::ReduceNorm},
          {"ReduceSumSquare", reduce, Opcode::ReduceNorm},
          {"ReduceL2", reduce_l2, Opcode::ReduceNorm},
          {"ReduceLogSum", log_sum, Opcode::ReduceSum},
          {"ReduceLogSumExp", log_sum_exp, Opcode::ReduceSum},
          {"GlobalAveragePool", global_pool, Opcode::ReduceMean},
          {"GlobalMaxPool", global_pool, Opcode::ReduceMax},
          {"GlobalLpPool", global_pool, Opcode::ReduceNorm},
          {"ArgMax", arg_extreme, Opcode::Argmax},
          {"ArgMin", arg_extreme, Opcode::Argmax},
          {"TopK", top_k, Opcode::Sort},
          {"CumSum", cumulative_sum, Opcode::Cumsum},
          {"CumProd", cumulative_sum, Opcode::Cumsum},
          {"Hardmax", hardmax, Opcode::ReduceMax},
          {"NegativeLogLikelihoodLoss", likelihood_loss},
          {"SoftmaxCrossEntropyLoss", cross_entropy_loss},
          {"Softmax", softmax, Opcode::Softmax},
          {"LogSoftmax", softmax, Opcode::LogSoftmax},
          {"LayerNormalization", layer_norm, Opcode::LayerNorm},
          {"RMSNormalization", layer_norm, Opcode::RmsNorm},
          {"SimplifiedLayerNormalization", layer_norm, Opcode::RmsNorm},
          {"InstanceNormalization", instance_norm, Opcode::GroupNorm},
          {"GroupNormalization", group_norm, Opcode::GroupNorm},
          {"LpNormalization", lp_norm, Opcode::RmsNorm},
          {"MeanVarianceNormalization", mean_variance_norm, Opcode::LayerNorm},
          {"BatchNormalization", batch_norm, Opcode::BatchNorm}};
}

}  // namespace tpusim::onnx
