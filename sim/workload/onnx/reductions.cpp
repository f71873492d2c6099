// Reductions, and the normalizations that are built on them.
#include <algorithm>
#include <numeric>

#include "sim/workload/onnx/rules.h"

namespace tpusim::onnx {
namespace {

Integers axes_from(const Shape& shape, int64_t first) {
  Integers axes(std::max<int64_t>(0, std::ssize(shape) - first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// Shapes are worked out with sums, products and extremes of whole vectors.
void evaluate(Site& site, TensorId out) {
  static const std::map<std::string_view, double (*)(double, double)> kSteps{
      {"ReduceSum", [](double a, double b) { return a + b; }},
      {"ReduceProd", [](double a, double b) { return a * b; }},
      {"ReduceMax", [](double a, double b) { return std::max(a, b); }},
      {"ReduceMin", [](double a, double b) { return std::min(a, b); }}};
  const Values* values = site.known(site.in(0));
  const auto step = kSteps.find(site.node.type);
  if (values != nullptr && !values->empty() && step != kSteps.end() &&
      element_count(site.shape(out)) == 1) {
    site.draft.known[out] = {
        std::accumulate(values->begin() + 1, values->end(), values->front(), step->second)};
  }
}

TensorId reduce_listed(Site& site, TensorId x) {
  Integers axes = site.list("axes", 1);
  if (axes.empty() && site.integer("noop_with_empty_axes", 0) == 0) {
    axes = axes_from(site.shape(x), 0);
  }
  return axes.empty() ? x
                      : site.draft.builder.reduce(site.name(site.function), site.function, x, axes,
                                                  site.integer("keepdims", 1) != 0);
}

Ids reduce(Site& site) {
  const TensorId out = reduce_listed(site, site.in(0));
  evaluate(site, out);
  return {out};
}

Ids reduce_l2(Site& site) { return {site.map("sqrt", reduce(site))}; }
Ids log_sum(Site& site) { return {site.map("log", reduce(site))}; }
Ids log_sum_exp(Site& site) {
  return {site.map("log", {reduce_listed(site, site.map("exp", {site.in(0)}))})};
}

TensorId reduce_over(Site& site, const Integers& axes, bool keeps_axes = true) {
  return site.draft.builder.reduce(site.name(site.function), site.function, site.in(0), axes,
                                   keeps_axes);
}

Ids global_pool(Site& site) { return {reduce_over(site, axes_from(site.in_shape(0), 2))}; }

Ids arg_extreme(Site& site) {
  return {site.retype(reduce_over(site, {site.axis(0)}, site.integer("keepdims", 1) != 0),
                      DataType::Int32)};
}

Ids normalize(Site& site, const Ids& operands, const Integers& axes) {
  return {site.draft.builder.normalize(site.name(site.function), site.function, operands, axes)};
}

Ids top_k(Site& site) {
  const int axis = site.axis(-1);
  const int64_t count = site.has(1) ? to_integer(site.scalar(1)) : site.integer("k");
  const TensorId best = site.part(normalize(site, {site.in(0)}, {axis})[0], axis, count);
  return {best, site.retype(site.map("convert", {best}), DataType::Int32)};
}

Ids cumulative_sum(Site& site) {
  return normalize(site, {site.in(0)}, {to_integer(site.scalar(1))});
}

/// Before opset 13, it took every axis from `axis` on as one.
Ids softmax(Site& site) {
  constexpr int64_t kFirstWithOneAxis = 13;
  return normalize(site, {site.in(0)},
                   site.draft.opset < kFirstWithOneAxis ? axes_from(site.in_shape(0), site.axis(1))
                                                        : Integers{site.axis(-1)});
}

Ids layer_norm(Site& site) {
  return normalize(site, site.given(), axes_from(site.in_shape(0), site.axis(-1)));
}
Ids instance_norm(Site& site) {
  return normalize(site, site.given(), axes_from(site.in_shape(0), 2));
}
Ids lp_norm(Site& site) { return normalize(site, {site.in(0)}, {site.axis(-1)}); }

Ids mean_variance_norm(Site& site) {
  return normalize(site, {site.in(0)},
                   site.attribute("axes") != nullptr ? site.list("axes") : Integers{0, 2, 3});
}

Ids group_norm(Site& site) {
  const Shape shape = site.in_shape(0);
  const int64_t groups = site.integer("num_groups");
  require(shape.size() > 1 && groups > 0 && shape[1] % groups == 0,
          "{} groups do not divide the features of {}", groups, format_shape(shape));
  Shape grouped = shape;
  grouped[1] /= groups;
  grouped.insert(grouped.begin() + 1, groups);
  Ids operands = site.given();
  operands[0] = site.reshape(operands[0], grouped);
  return {site.reshape(normalize(site, operands, axes_from(grouped, 2))[0], shape)};
}

Ids batch_norm(Site& site) {
  const Shape shape = site.in_shape(0);
  for (size_t input = 1; input <= 4; ++input) {
    require(shape.size() > 1 && site.in_shape(input) == Shape{shape[1]},
            "input {} is {}; it needs a number for each feature of {}", input + 1,
            format_shape(site.in_shape(input)), format_shape(shape));
  }
  Ids operands = site.given(3);
  for (const TensorId id : {site.in(3), site.in(4)}) {
    // A copy, since an exporter may share the running mean with a bias that is equal to it.
    Tensor statistic = site.draft.builder.tensor(id);
    const bool is_stored =
        std::exchange(statistic.kind, TensorKind::Constant) == TensorKind::Parameter;
    operands.push_back(is_stored ? site.draft.add(statistic) : id);
  }
  Integers axes = axes_from(shape, 1);
  axes[0] = 0;
  return {normalize(site, operands, axes)[0], operands[3], operands[4]};
}

}  // namespace

Rules reduction_rules() {
  return {{"ReduceSum", reduce, "reduce_sum"},
          {"ReduceMean", reduce, "reduce_mean"},
          {"ReduceMax", reduce, "reduce_max"},
          {"ReduceMin", reduce, "reduce_min"},
          {"ReduceProd", reduce, "reduce_prod"},
          {"ReduceL1", reduce, "reduce_norm"},
          {"ReduceSumSquare", reduce, "reduce_norm"},
          {"ReduceL2", reduce_l2, "reduce_norm"},
          {"ReduceLogSum", log_sum, "reduce_sum"},
          {"ReduceLogSumExp", log_sum_exp, "reduce_sum"},
          {"GlobalAveragePool", global_pool, "reduce_mean"},
          {"GlobalMaxPool", global_pool, "reduce_max"},
          {"GlobalLpPool", global_pool, "reduce_norm"},
          {"ArgMax", arg_extreme, "argmax"},
          {"ArgMin", arg_extreme, "argmax"},
          {"TopK", top_k, "sort"},
          {"CumSum", cumulative_sum, "cumsum"},
          {"Softmax", softmax, "softmax"},
          {"LogSoftmax", softmax, "log_softmax"},
          {"LayerNormalization", layer_norm, "layer_norm"},
          {"RMSNormalization", layer_norm, "rms_norm"},
          {"SimplifiedLayerNormalization", layer_norm, "rms_norm"},
          {"InstanceNormalization", instance_norm, "group_norm"},
          {"GroupNormalization", group_norm, "group_norm"},
          {"LpNormalization", lp_norm, "rms_norm"},
          {"MeanVarianceNormalization", mean_variance_norm, "layer_norm"},
          {"BatchNormalization", batch_norm, "batch_norm"}};
}

}  // namespace tpusim::onnx
