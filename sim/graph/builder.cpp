#include "sim/graph/builder.h"

#include <algorithm>
#include <utility>

#include "models/base/integer.h"
#include "sim/graph/shapes.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

template <typename Work>
auto in_layer(const std::string& name, const Work& work) {
  return located([&] { return fmt::format("layer '{}'", name); }, work);
}

std::vector<int> resolve(const std::string& layer, const GraphBuilder::Axes& axes,
                         const Shape& shape) {
  return in_layer(layer, [&] { return resolve_axes(axes, shape); });
}

std::vector<int> sorted(std::vector<int> axes) {
  std::ranges::sort(axes);
  return axes;
}

}  // namespace

GraphBuilder::GraphBuilder(std::string name, int64_t batch)
    : graph_{.name = std::move(name), .batch = batch} {
  require(batch > 0, "the batch is {}; it must be at least 1", batch);
}

TensorId GraphBuilder::push_tensor(Tensor tensor) {
  // One layer of a file may expand to thousands of operators, so a reader's own limits are not
  // enough.
  constexpr size_t kMaxTensors = 400'000;
  require(graph_.tensors.size() < kMaxTensors,
          "the model has more than {} tensors; use fewer layers or steps", kMaxTensors);
  check_shape(tensor.shape);
  bytes_ = checked_add(bytes_, element_count(tensor.shape) * kAccumulatorBytes);
  return graph_.add_tensor(std::move(tensor));
}

TensorId GraphBuilder::add_tensor(Tensor tensor) {
  return located([name = tensor.name] { return fmt::format("tensor '{}'", name); },
                 [&] { return push_tensor(std::move(tensor)); });
}

TensorId GraphBuilder::add_maybe_empty(Tensor tensor) {
  Shape shape = tensor.shape;
  std::ranges::replace(tensor.shape, 0, 1);
  const TensorId id = add_tensor(std::move(tensor));
  graph_.tensor(id).shape = std::move(shape);
  return id;
}

TensorId GraphBuilder::input(const std::string& name, Shape shape, DataType type) {
  return add_tensor({name, std::move(shape), type, TensorKind::Input});
}

TensorId GraphBuilder::parameter(const std::string& name, Shape shape, DataType type) {
  return add_tensor({name, std::move(shape), type, TensorKind::Parameter});
}

TensorId GraphBuilder::constant(const std::string& name, Shape shape, DataType type) {
  return add_tensor({name, std::move(shape), type, TensorKind::Constant});
}

DataType GraphBuilder::result_type(const Inputs& inputs) const {
  const auto floating = std::ranges::find_if(
      inputs, [&](TensorId id) { return is_floating(graph_.tensor(id).type); });
  return graph_.tensor(floating == inputs.end() ? inputs.front() : *floating).type;
}

TensorId GraphBuilder::add(Operator op, const Shape& stated) {
  Shape out = in_layer(op.name, [&] { return result_shape(graph_, op, stated); });
  if (std::ranges::any_of(op.inputs, [&](TensorId id) { return element_count(shape(id)) == 0; })) {
    return add_maybe_empty({op.name, std::move(out), result_type(op.inputs), TensorKind::Constant});
  }
  in_layer(op.name, [&] {
    op.results = {push_tensor({op.name, std::move(out), result_type(op.inputs)})};
    macs_ = checked_add(macs_, useful_macs(graph_, op));
  });
  op.block = block_;
  return graph_.operators.emplace_back(std::move(op)).result();
}

TensorId GraphBuilder::matmul(const std::string& name, TensorId lhs, TensorId rhs) {
  return einsum(name, lhs, rhs,
                in_layer(name, [&] { return matmul_labels(shape(lhs), shape(rhs)); }));
}

TensorId GraphBuilder::einsum(const std::string& name, TensorId lhs, TensorId rhs,
                              MatmulLabels labels) {
  return add({name, Opcode::Matmul, std::move(labels), {lhs, rhs}});
}

TensorId GraphBuilder::convolution(const std::string& name, TensorId image, TensorId filter,
                                   std::vector<Window> windows, int64_t groups,
                                   ConvolutionForm form) {
  return add(
      {name, Opcode::Conv, ConvolutionAttrs{form, std::move(windows), groups}, {image, filter}});
}

TensorId GraphBuilder::elementwise(const std::string& name, Opcode opcode, Inputs inputs,
                                   std::optional<int64_t> axis) {
  ElementwiseAttrs attrs;
  if (axis && !inputs.empty()) {
    const TensorId widest =
        std::ranges::max(inputs, {}, [&](TensorId id) { return shape(id).size(); });
    attrs.axis = resolve(name, {*axis}, shape(widest))[0];
  }
  return add({name, opcode, attrs, std::move(inputs)});
}

TensorId GraphBuilder::bias(const std::string& layer, TensorId x, int64_t axis) {
  const std::string name = layer + "/bias";
  const auto dim = static_cast<size_t>(resolve_axis(axis, shape(x)));
  const TensorId values = parameter(name + "/values", {shape(x)[dim]}, tensor(x).type);
  const bool is_last = dim + 1 == shape(x).size();
  return elementwise(name, Opcode::Add, {x, values}, is_last ? std::nullopt : std::optional(axis));
}

TensorId GraphBuilder::reduce(const std::string& name, Opcode opcode, TensorId x, const Axes& axes,
                              bool keep_axes) {
  const ReductionAttrs attrs{sorted(resolve(name, axes, shape(x)))};
  return add({name, opcode, attrs, {x}}, reduction_shape(shape(x), attrs.axes, keep_axes));
}

TensorId GraphBuilder::pool(const std::string& name, Opcode opcode, TensorId image,
                            std::vector<Window> windows) {
  return add({name, opcode, PoolingAttrs{std::move(windows)}, {image}});
}

TensorId GraphBuilder::normalize(const std::string& name, Opcode opcode, Inputs inputs,
                                 const Axes& axes) {
  NormalizationAttrs attrs{sorted(resolve(name, axes, shape(inputs.at(0))))};
  return add({name, opcode, std::move(attrs), std::move(inputs)});
}

TensorId GraphBuilder::batch_norm(const std::string& name, TensorId x) {
  if (shape(x).size() < 2) {
    refuse("layer '{}': the input is {}; batch_norm needs [batch, features, ...]", name,
           format_shape(shape(x)));
  }
  const Shape features{shape(x)[1]};
  const DataType type = tensor(x).type;
  Axes axes{0};
  for (int64_t axis = 2; axis < std::ssize(shape(x)); ++axis) {
    axes.push_back(axis);
  }
  return normalize(
      name, Opcode::BatchNorm,
      {x, parameter(name + "/scale", features, type), parameter(name + "/shift", features, type),
       constant(name + "/mean", features, type), constant(name + "/variance", features, type)},
      axes);
}

TensorId GraphBuilder::reshape(const std::string& name, TensorId x, const Shape& shape) {
  return add({name, Opcode::Reshape, MovementAttrs{}, {x}}, shape);
}

TensorId GraphBuilder::transpose(const std::string& name, TensorId x, const Axes& permutation) {
  return add({name, Opcode::Transpose, MovementAttrs{resolve(name, permutation, shape(x))}, {x}});
}

TensorId GraphBuilder::concat(const std::string& name, Inputs inputs, int64_t axis) {
  MovementAttrs attrs{resolve(name, {axis}, shape(inputs.at(0)))};
  return add({name, Opcode::Concat, std::move(attrs), std::move(inputs)});
}

TensorId GraphBuilder::slice(const std::string& name, TensorId x, const Shape& shape) {
  const Shape& whole = tensor(x).shape;
  MovementAttrs attrs;
  for (size_t dim = 0; dim < std::min(shape.size(), whole.size()); ++dim) {
    if (shape[dim] < whole[dim]) {
      attrs.axes.push_back(static_cast<int>(dim));
    }
  }
  return add({name, Opcode::Slice, std::move(attrs), {x}}, shape);
}

TensorId GraphBuilder::gather(const std::string& name, TensorId table, TensorId indices,
                              int64_t axis) {
  const TensorId out = add({name,
                            Opcode::Gather,
                            GatherAttrs{resolve(name, {axis}, shape(table))[0]},
                            {table, indices}});
  tensor(out).type = tensor(table).type;
  return out;
}

TensorId GraphBuilder::scatter(const std::string& name, TensorId updates, TensorId indices,
                               const Shape& table, int64_t axis) {
  return add(
      {name, Opcode::ScatterAdd, ScatterAttrs{resolve(name, {axis}, table)[0]}, {updates, indices}},
      table);
}

Graph GraphBuilder::finish() {
  require(!graph_.operators.empty(), "there is nothing to run; a workload needs a layer");
  return std::move(graph_);
}

}  // namespace tpusim
