#include "sim/graph/builder.h"

#include <algorithm>
#include <utility>

#include "models/base/integer.h"
#include "sim/graph/opcodes.h"
#include "sim/graph/shapes.h"
#include "sim/support/checks.h"

namespace tpusim {
namespace {

using enum OpKind;

Operator make_operator(const std::string& name, OpKind kind, const std::string& function,
                       std::vector<TensorId> inputs) {
  return {.name = name, .kind = kind, .function = function, .inputs = std::move(inputs)};
}

void check_function(const Operator& op) {
  if (op.kind == Matmul || op.kind == Convolution) {
    return;
  }
  const Function* function = find_function(op.function);
  require(function != nullptr && function->kind == op.kind,
          "'{}' is not a function of this kind of operator", op.function);
  const auto count = std::ssize(op.inputs);
  require(count > 0, "{} needs an input", op.function);
  if (op.kind == Elementwise) {
    require(function->arity > 0 || count > 1, "{} takes two or more inputs, not one", op.function);
    require(function->arity == 0 || count == function->arity, "{} takes {} input(s), not {}",
            op.function, function->arity, count);
  }
}

Shape gathered_shape(Shape table, const Shape& indices, int axis) {
  table.insert(table.erase(table.begin() + axis), indices.begin(), indices.end());
  return table;
}

}  // namespace

GraphBuilder::GraphBuilder(std::string name, int64_t batch)
    : graph_{.name = std::move(name), .batch = batch} {
  require(batch > 0, "the batch is {}; it must be at least 1", batch);
}

TensorId GraphBuilder::push_tensor(Tensor tensor) {
  // One layer of a file may stand for thousands of operators, so a reader's own limits are not
  // enough.
  constexpr size_t kMaxTensors = 400'000;
  require(graph_.tensors.size() < kMaxTensors,
          "the model has more than {} tensors; use fewer layers or steps", kMaxTensors);
  check_shape(tensor.shape);
  bytes_ = checked_add(bytes_, element_count(tensor.shape) * kAccumulatorBytes);
  graph_.tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(graph_.tensors.size() - 1);
}

TensorId GraphBuilder::add_tensor(Tensor tensor) {
  return located([name = tensor.name] { return fmt::format("tensor '{}'", name); },
                 [&] { return push_tensor(std::move(tensor)); });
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

TensorId GraphBuilder::add_operator(Operator op, const std::function<Shape(Operator&)>& infer) {
  located([&] { return fmt::format("layer '{}'", op.name); },
          [&] {
            check_function(op);
            op.output = push_tensor({op.name, infer(op), result_type(op.inputs)});
            macs_ = checked_add(macs_, useful_macs(graph_, op));
          });
  graph_.operators.push_back(std::move(op));
  return graph_.operators.back().output;
}

TensorId GraphBuilder::matmul(const std::string& name, TensorId lhs, TensorId rhs) {
  return add_operator(make_operator(name, Matmul, "matmul", {lhs, rhs}), [&](Operator& op) {
    op.labels = matmul_labels(shape(lhs), shape(rhs));
    return matmul_shape(shape(lhs), shape(rhs), op.labels);
  });
}

TensorId GraphBuilder::einsum(const std::string& name, TensorId lhs, TensorId rhs,
                              MatmulLabels labels) {
  return add_operator(make_operator(name, Matmul, "matmul", {lhs, rhs}), [&](Operator& op) {
    op.labels = std::move(labels);
    return matmul_shape(shape(lhs), shape(rhs), op.labels);
  });
}

TensorId GraphBuilder::convolution(const std::string& name, TensorId image, TensorId filter,
                                   std::vector<Window> windows, int64_t groups,
                                   ConvolutionForm form) {
  return add_operator(make_operator(name, Convolution, "conv", {image, filter}), [&](Operator& op) {
    op.windows = std::move(windows);
    op.groups = groups;
    op.form = form;
    return convolution_shape(shape(image), shape(filter), op);
  });
}

TensorId GraphBuilder::elementwise(const std::string& name, const std::string& function,
                                   Inputs inputs, std::optional<int64_t> axis) {
  return add_operator(make_operator(name, Elementwise, function, std::move(inputs)),
                      [&](Operator& op) {
                        Shape out;
                        for (const TensorId id : op.inputs) {
                          if (!axis || shape(id).size() != 1) {
                            out = broadcast_shape(out, shape(id));
                          }
                        }
                        if (!axis) {
                          return out;
                        }
                        op.axes = {resolve_axis(*axis, out)};
                        for (const TensorId id : op.inputs) {
                          if (Shape along = shape(id); along.size() == 1) {
                            along.resize(out.size() - static_cast<size_t>(op.axes[0]), 1);
                            out = broadcast_shape(out, along);
                          }
                        }
                        return out;
                      });
}

TensorId GraphBuilder::bias(const std::string& layer, TensorId x, int64_t axis) {
  const std::string name = layer + "/bias";
  const auto dim = static_cast<size_t>(resolve_axis(axis, shape(x)));
  const TensorId values = parameter(name + "/values", {shape(x)[dim]}, tensor(x).type);
  const bool is_last = dim + 1 == shape(x).size();
  return elementwise(name, "add", {x, values}, is_last ? std::nullopt : std::optional(axis));
}

TensorId GraphBuilder::reduce(const std::string& name, const std::string& function, TensorId x,
                              const Axes& axes, bool keep_axes) {
  return add_operator(make_operator(name, Reduction, function, {x}), [&](Operator& op) {
    require(!axes.empty(), "{} needs at least one axis", function);
    op.axes = resolve_axes(axes, shape(x));
    std::ranges::sort(op.axes);
    return reduction_shape(shape(x), op.axes, keep_axes);
  });
}

TensorId GraphBuilder::pool(const std::string& name, const std::string& function, TensorId image,
                            std::vector<Window> windows) {
  return add_operator(make_operator(name, Pooling, function, {image}), [&](Operator& op) {
    op.windows = std::move(windows);
    return pooling_shape(shape(image), op.windows);
  });
}

TensorId GraphBuilder::normalize(const std::string& name, const std::string& function,
                                 Inputs inputs, const Axes& axes) {
  return add_operator(make_operator(name, Normalization, function, std::move(inputs)),
                      [&](Operator& op) {
                        require(!axes.empty(), "{} needs at least one axis", function);
                        const Shape& out = shape(op.inputs[0]);
                        op.axes = resolve_axes(axes, out);
                        std::ranges::sort(op.axes);
                        for (const TensorId id : op.inputs) {
                          if (element_count(out) % element_count(shape(id)) != 0) {
                            refuse("a scale or shift of {} must span whole axes of {}",
                                   format_shape(shape(id)), format_shape(out));
                          }
                        }
                        return out;
                      });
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
      name, "batch_norm",
      {x, parameter(name + "/scale", features, type), parameter(name + "/shift", features, type),
       constant(name + "/mean", features, type), constant(name + "/variance", features, type)},
      axes);
}

TensorId GraphBuilder::reshape(const std::string& name, TensorId x, const Shape& shape) {
  return add_operator(make_operator(name, Movement, "reshape", {x}),
                      [&](Operator&) { return reshaped(tensor(x).shape, shape); });
}

TensorId GraphBuilder::transpose(const std::string& name, TensorId x, const Axes& permutation) {
  return add_operator(make_operator(name, Movement, "transpose", {x}), [&](Operator& op) {
    require(permutation.size() == shape(x).size(), "the order must list all {} axes of {}",
            shape(x).size(), format_shape(shape(x)));
    op.axes = resolve_axes(permutation, shape(x));
    Shape out;
    for (const int axis : op.axes) {
      out.push_back(shape(x)[static_cast<size_t>(axis)]);
    }
    return out;
  });
}

TensorId GraphBuilder::concat(const std::string& name, Inputs inputs, int64_t axis) {
  return add_operator(make_operator(name, Movement, "concat", std::move(inputs)),
                      [&](Operator& op) {
                        Shape out = shape(op.inputs[0]);
                        op.axes = {resolve_axis(axis, out)};
                        for (const TensorId id : std::span(op.inputs).subspan(1)) {
                          out = concat_shape(std::move(out), shape(id), op.axes[0]);
                        }
                        return out;
                      });
}

TensorId GraphBuilder::slice(const std::string& name, TensorId x, const Shape& shape) {
  return add_operator(make_operator(name, Movement, "slice", {x}), [&](Operator& op) {
    const Shape& whole = tensor(x).shape;
    require(std::ranges::equal(shape, whole, std::less_equal{}),
            "{} is not a part of {}; give each axis a size no larger than it has",
            format_shape(shape), format_shape(whole));
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      if (shape[dim] < whole[dim]) {
        op.axes.push_back(static_cast<int>(dim));
      }
    }
    return shape;
  });
}

TensorId GraphBuilder::gather(const std::string& name, TensorId table, TensorId indices,
                              int64_t axis) {
  const TensorId out =
      add_operator(make_operator(name, Gather, "gather", {table, indices}), [&](Operator& op) {
        op.axes = {resolve_axis(axis, shape(table))};
        return gathered_shape(shape(table), shape(indices), op.axes[0]);
      });
  tensor(out).type = tensor(table).type;
  return out;
}

TensorId GraphBuilder::scatter(const std::string& name, TensorId updates, TensorId indices,
                               const Shape& table, int64_t axis) {
  return add_operator(
      make_operator(name, Scatter, "scatter_add", {updates, indices}), [&](Operator& op) {
        op.axes = {resolve_axis(axis, table)};
        const Shape expected = gathered_shape(table, shape(indices), op.axes[0]);
        require(shape(updates) == expected, "the updates are {}; these indices and table need {}",
                format_shape(shape(updates)), format_shape(expected));
        return table;
      });
}

Graph GraphBuilder::finish() {
  require(!graph_.operators.empty(), "there is nothing to run; a workload needs a layer");
  return std::move(graph_);
}

}  // namespace tpusim
