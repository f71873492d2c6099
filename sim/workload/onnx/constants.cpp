// Operators whose results are known at import.
#include <algorithm>
#include <cmath>

#include "sim/support/text.h"
#include "sim/workload/onnx/rules.h"

namespace tpusim::onnx {
namespace {

Ids constant(Site& site) {
  require(site.node.attributes.size() == 1, "a constant must have one attribute, its value");
  const auto& [key, value] = *site.node.attributes.begin();
  if (value.tensor) {
    StoredTensor tensor = *value.tensor;
    tensor.name = site.layer;
    return {site.draft.add(tensor, false)};
  }
  const bool is_real = key.starts_with("value_float");
  require(is_real || key.starts_with("value_int"), "{} is not modelled; use dense numbers",
          quote(key));
  const bool is_list = key.ends_with('s');
  return {site.constant(is_list ? Shape{std::ssize(value.numbers)} : Shape{},
                        is_real ? DataType::Float32 : DataType::Int32,
                        is_list ? value.numbers : Values{site.real(key)})};
}

/// PyTorch stores equal initializers once and copies them so. Vectors that are equal are separate
/// biases and scales at their initial values; matrices that are equal are tied.
Ids identity(Site& site) {
  Tensor copy = site.draft.builder.tensor(site.in(0));
  if (copy.kind == TensorKind::Input || copy.kind == TensorKind::Activation ||
      std::ranges::count_if(copy.shape, [](int64_t size) { return size > 1; }) > 1 ||
      !site.wants(0) || site.draft.sequences.contains(site.in(0))) {
    return {site.in(0)};
  }
  copy.name = site.node.outputs[0];
  const Values* values = site.known(site.in(0));
  return {site.draft.add(copy, values != nullptr ? std::optional(*values) : std::nullopt)};
}

Ids shape_of(Site& site) {
  const Shape shape = site.in_shape(0);
  const auto rank = std::ssize(shape);
  const auto bound = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank);
  };
  const int64_t start = bound(site.integer("start", 0));
  const int64_t end = std::max(start, bound(site.integer("end", rank)));
  return {site.constant({end - start}, DataType::Int32,
                        Values(shape.begin() + start, shape.begin() + end))};
}

Ids size_of(Site& site) {
  return {site.constant({}, DataType::Int32,
                        Values{static_cast<double>(element_count(site.in_shape(0)))})};
}

/// Element i is first + i * step.
Ids sequence(Site& site, const Shape& shape, DataType type, double first, double step) {
  const TensorId out = site.constant(shape, type);
  if (const int64_t count = element_count(shape); count <= kMaxKnownElements) {
    for (int64_t i = 0; i < count; ++i) {
      site.draft.known[out].push_back(first + static_cast<double>(i) * step);
    }
  }
  return {out};
}

Ids filled(Site& site) {
  const Shape shape = site.list("shape", 0);
  const Attribute* value = site.attribute("value");
  if (value == nullptr || !value->tensor) {
    return sequence(site, shape, DataType::Float32, 0, 0);
  }
  const DataType type = data_type(value->tensor->type);
  const Values fill = value->tensor->values.value_or(Values{});
  return fill.empty() ? Ids{site.constant(shape, type)} : sequence(site, shape, type, fill[0], 0);
}

Ids range(Site& site) {
  const double first = site.scalar(0);
  const double step = site.scalar(2);
  require(step != 0, "the step is 0; it must be positive or negative");
  const int64_t count =
      std::max<int64_t>(0, to_integer(std::ceil((site.scalar(1) - first) / step)));
  return sequence(site, {count}, site.type(site.in(0)), first, step);
}

Ids eye(Site& site) {
  const bool is_typed = site.attribute("dtype") != nullptr;
  return {site.constant(site.in_shape(0),
                        is_typed ? data_type(site.integer("dtype")) : site.type(site.in(0)))};
}

}  // namespace

Rules constant_rules() {
  return {{"Constant", constant}, {"Identity", identity},      {"Shape", shape_of},
          {"Size", size_of},      {"ConstantOfShape", filled}, {"Range", range},
          {"EyeLike", eye}};
}

}  // namespace tpusim::onnx
