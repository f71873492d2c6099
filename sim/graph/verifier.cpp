// The builder holds the rules of shapes, so an operator is checked by building it again alone.
#include "sim/graph/verifier.h"

#include <algorithm>

#include "sim/graph/builder.h"
#include "sim/graph/shapes.h"
#include "sim/support/checks.h"

namespace tpusim {
namespace {

class OperatorCheck {
 public:
  OperatorCheck(const Graph& graph, const Operator& op)
      : op_(op), out_(graph.tensor(op.output).shape), axes_(op.axes.begin(), op.axes.end()) {
    for (const TensorId id : op.inputs) {
      in_.push_back(builder_.add_tensor(graph.tensor(id)));
    }
  }

  void run() {
    require(!in_.empty(), "{} needs an input", op_.function);
    const Shape expected = result();
    require(expected == out_, "the output is {}, but {} gives {} here; make them agree",
            format_shape(out_), op_.function, format_shape(expected));
  }

 private:
  [[nodiscard]] Shape shape(TensorId id) const { return builder_.shape(id); }

  void expect_inputs(size_t count) const {
    require(in_.size() == count, "{} takes {} input(s), not {}", op_.function, count, in_.size());
  }

  [[nodiscard]] int64_t only_axis() const {
    require(axes_.size() == 1, "{} takes one axis in 'axes', not {}", op_.function, axes_.size());
    return axes_[0];
  }

  void expect_ascending_axes() const {
    require(std::ranges::is_sorted(axes_), "list the axes in ascending order");
  }

  Shape result() {
    switch (op_.kind) {
      case OpKind::Matmul:
        expect_inputs(2);
        return matmul_shape(shape(in_[0]), shape(in_[1]), op_.labels);
      case OpKind::Convolution:
        expect_inputs(2);
        return convolution();
      case OpKind::Elementwise:
        return shape(
            builder_.elementwise(op_.name, op_.function, in_,
                                 axes_.empty() ? std::nullopt : std::optional(only_axis())));
      case OpKind::Reduction:
        expect_inputs(1);
        expect_ascending_axes();
        return shape(builder_.reduce(op_.name, op_.function, in_[0], axes_,
                                     out_.size() == shape(in_[0]).size()));
      case OpKind::Pooling:
        expect_inputs(1);
        return pooling_shape(shape(in_[0]), op_.windows);
      case OpKind::Normalization:
        expect_ascending_axes();
        return shape(builder_.normalize(op_.name, op_.function, in_, axes_));
      case OpKind::Gather:
        expect_inputs(2);
        return shape(builder_.gather(op_.name, in_[0], in_[1], only_axis()));
      case OpKind::Scatter:
      case OpKind::Collective:
        expect_inputs(2);
        return shape(builder_.scatter(op_.name, in_[0], in_[1], out_, only_axis()));
      case OpKind::Movement:
        break;
    }
    return movement();
  }

  [[nodiscard]] Shape convolution() const {
    if (op_.form != ConvolutionForm::FilterGradient) {
      return convolution_shape(shape(in_[0]), shape(in_[1]), op_);
    }
    Operator forward = op_;
    forward.form = ConvolutionForm::Forward;
    const Shape image = convolution_shape(shape(in_[0]), out_, forward);
    require(image == shape(in_[1]),
            "the second input is {}, but this filter's convolution gives {}",
            format_shape(shape(in_[1])), format_shape(image));
    return out_;
  }

  Shape movement() {
    if (op_.function == "concat") {
      return shape(builder_.concat(op_.name, in_, only_axis()));
    }
    expect_inputs(1);
    const Shape input = shape(in_[0]);
    if (op_.function == "transpose") {
      return shape(builder_.transpose(op_.name, in_[0], axes_));
    }
    resolve_axes(axes_, out_);
    if (op_.function == "reshape") {
      return reshaped(input, out_);
    }
    if (op_.function == "slice") {
      return shape(builder_.slice(op_.name, in_[0], out_));
    }
    if (op_.function == "broadcast") {
      const auto divides = [](int64_t part, int64_t whole) { return whole % part == 0; };
      require(input.size() <= out_.size() &&
                  std::equal(input.rbegin(), input.rend(), out_.rbegin(), divides),
              "{} is not whole copies of {}; counted from the end, each size must be a multiple",
              format_shape(out_), format_shape(input));
      return out_;
    }
    // Padding, resizing and copying may give each axis any size.
    require(input.size() == out_.size(),
            "{} keeps the number of axes, so it cannot turn {} into {}", op_.function,
            format_shape(input), format_shape(out_));
    return out_;
  }

  const Operator& op_;
  const Shape& out_;
  GraphBuilder::Axes axes_;
  GraphBuilder builder_;
  GraphBuilder::Inputs in_;
};

}  // namespace

void check_operator(const Graph& graph, const Operator& op) { OperatorCheck(graph, op).run(); }

}  // namespace tpusim
