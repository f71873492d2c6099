// Operators whose results are known at import.
#include <algorithm>
#include <cmath>

#include "sim/support/text.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

Ids constant(NodeContext& context) {
  require(context.node.attributes.size() == 1, "a constant must have one attribute, its value");
  const auto& [key, value] = *context.node.attributes.begin();
  if (value.tensor) {
    StoredTensor tensor = *value.tensor;
    tensor.name = context.layer;
    return {context.draft.add(tensor, false)};
  }
  const bool is_real = key.starts_with("value_float");
  require(is_real || key.starts_with("value_int"), "{} is not modelled; use dense numbers",
          quote(key));
  const bool is_list = key.ends_with('s');
  return {context.constant(is_list ? Shape{std::ssize(value.numbers)} : Shape{},
                           is_real ? DataType::Float32 : DataType::Int32,
                           is_list ? value.numbers : Values{context.real(key)})};
}

/// PyTorch stores equal initializers once, and copies them with Identity nodes. Equal vectors are
/// taken to be separate biases and scales that are still at their initial values. Equal matrices
/// are taken to be tied weights.
Ids identity(NodeContext& context) {
  Tensor copy = context.draft.builder.tensor(context.in(0));
  if (copy.kind == TensorKind::Input || copy.kind == TensorKind::Activation ||
      std::ranges::count_if(copy.shape, [](int64_t size) { return size > 1; }) > 1 ||
      !context.wants(0) || context.draft.sequences.contains(context.in(0))) {
    return {context.in(0)};
  }
  copy.name = context.node.outputs[0];
  const Values* values = context.known(context.in(0));
  const TensorId out =
      context.draft.add(copy, values != nullptr ? std::optional(*values) : std::nullopt);
  for (std::set<TensorId>* set : {&context.draft.stored, &context.draft.hints.node_held}) {
    if (set->contains(context.in(0))) {
      set->insert(out);
    }
  }
  return {out};
}

Ids shape_of(NodeContext& context) {
  const Shape shape = context.in_shape(0);
  const auto rank = std::ssize(shape);
  const auto bound = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank);
  };
  const int64_t start = bound(context.integer("start", 0));
  const int64_t end = std::max(start, bound(context.integer("end", rank)));
  return {context.constant({end - start}, DataType::Int32,
                           Values(shape.begin() + start, shape.begin() + end))};
}

Ids size_of(NodeContext& context) {
  return {context.constant({}, DataType::Int32,
                           Values{static_cast<double>(element_count(context.in_shape(0)))})};
}

/// A constant whose element i is first + i * step.
Ids sequence(NodeContext& context, const Shape& shape, DataType type, double first, double step) {
  const TensorId out = context.constant(shape, type);
  if (context.draft.may_know(shape)) {
    for (int64_t i = 0; i < element_count(shape); ++i) {
      context.draft.known[out].push_back(first + static_cast<double>(i) * step);
    }
  }
  return {context.with_pattern(out, IndexPattern{std::vector(shape.size(), step), first})};
}

Ids filled(NodeContext& context) {
  const Shape shape = context.list("shape", 0);
  const Attribute* value = context.attribute("value");
  const bool is_given = value != nullptr && value->tensor;
  const DataType type = is_given ? data_type(value->tensor->type) : DataType::Float32;
  const Values fill = is_given ? value->tensor->values.value_or(Values{}) : Values{0};
  const TensorId out =
      fill.empty() ? context.constant(shape, type) : sequence(context, shape, type, fill[0], 0)[0];
  // Models that are published without their weights have a ConstantOfShape in place of each weight.
  if (context.has(0) && context.draft.stored.contains(context.in(0)) && is_floating(type) &&
      !shape.empty()) {
    context.draft.builder.tensor(out).kind = TensorKind::Parameter;
    context.draft.hints.node_held.insert(out);
  }
  return {out};
}

Ids range(NodeContext& context) {
  const double first = context.scalar(0);
  const double step = context.scalar(2);
  require(step != 0, "the step is 0; it must be positive or negative");
  const int64_t count =
      std::max<int64_t>(0, to_integer(std::ceil((context.scalar(1) - first) / step)));
  return sequence(context, {count}, context.type(context.in(0)), first, step);
}

Ids eye(NodeContext& context) {
  const bool is_typed = context.attribute("dtype") != nullptr;
  return {context.constant(context.in_shape(0), is_typed ? data_type(context.integer("dtype"))
                                                         : context.type(context.in(0)))};
}

}  // namespace

Rules constant_rules() {
  return {{"Constant", constant}, {"Identity", identity},      {"Shape", shape_of},
          {"Size", size_of},      {"ConstantOfShape", filled}, {"Range", range},
          {"EyeLike", eye}};
}

}  // namespace tpusim::onnx
