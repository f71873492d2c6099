#include "sim/compiler/training/gradient_rules.h"

#include <algorithm>

#include "sim/compiler/passes/attention.h"
#include "sim/graph/shapes.h"

namespace tpusim {
namespace {

/// Turns each window into its transpose, which maps a result back to the inputs that produced it.
void mirror(std::vector<Window>& windows) {
  for (Window& window : windows) {
    const int64_t overhang = (window.size - 1) * window.dilation;
    std::swap(window.stride, window.input_dilation);
    window.pad_before = overhang - window.pad_before;
    window.pad_after = overhang - window.pad_after;
  }
}

}  // namespace

TensorId GradientRules::gradient(size_t input, bool is_weights) {
  index_ = input;
  input_ = editor_.tensor(op_.inputs[input]);
  name_ = op_.name + (input > 0 && is_weights ? "/weight_grad" : "/grad");
  switch (op_.kind()) {
    case OpKind::Matmul:
      return of_matmul();
    case OpKind::Convolution:
      return of_convolution();
    case OpKind::Elementwise:
      return op_.opcode == Opcode::BatchNorm ? of_batch_norm() : of_elementwise();
    case OpKind::Normalization:
      return of_normalization();
    case OpKind::Reduction:
    case OpKind::Pooling:
      return of_reduction();
    case OpKind::Movement:
      return of_movement();
    case OpKind::Gather:
    case OpKind::Scatter:
      return editor_.add(name_, op_.kind() == OpKind::Gather ? Opcode::ScatterAdd : Opcode::Gather,
                         {from_result_, op_.inputs[1]}, input_, {op_.axes()[0]});
    case OpKind::Attention:
      return of_attention();
    case OpKind::Collective:
      return of_collective();
  }
  return kNoGradient;
}

Operator GradientRules::reversed(GradientReads gradient_reads) const {
  Operator op = op_;
  op.name = name_;
  op.is_gradient = true;
  op.inputs = {from_result_};
  for (size_t i = 0; i < op_.inputs.size(); ++i) {
    if (gradient_reads == GradientReads::Inputs ||
        (gradient_reads == GradientReads::Others && i != index_)) {
      op.inputs.push_back(op_.inputs[i]);
    }
  }
  if (gradient_reads == GradientReads::Result) {
    op.inputs.push_back(op_.result());
  }
  return op;
}

TensorId GradientRules::summed(Opcode opcode, std::vector<TensorId> inputs) {
  const Shape from = editor_.tensor(inputs[0]).shape;
  const Shape& to = input_.shape;
  const bool on_axis = to.size() == 1 && op_.kind() == OpKind::Elementwise && !op_.axes().empty();
  const int offset = on_axis ? op_.axes()[0] : static_cast<int>(std::ssize(from) - std::ssize(to));
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    const int own = axis - offset;
    if (own < 0 || own >= std::ssize(to) || to[own] != from[axis]) {
      axes.push_back(axis);
    }
  }
  return editor_.add(name_, opcode, std::move(inputs), input_, std::move(axes));
}

// A matmul's gradient has the same loops as the matmul, but accumulates into one of the operands.
TensorId GradientRules::of_matmul() {
  Operator op = reversed(GradientReads::Others);
  const auto& labels = op_.as<MatmulLabels>();
  if (index_ == 0) {
    op.attributes =
        MatmulLabels{labels.out, labels.rhs, labels.lhs, labels.expert_rows, labels.padding_rows};
  } else {
    std::swap(op.inputs[0], op.inputs[1]);
    op.attributes =
        MatmulLabels{labels.lhs, labels.out, labels.rhs, labels.expert_rows, labels.padding_rows};
  }
  return editor_.add(std::move(op), input_);
}

TensorId GradientRules::of_convolution() {
  Operator op = reversed(GradientReads::Others);
  const auto& original = op_.as<ConvolutionAttrs>();
  auto& conv = std::get<ConvolutionAttrs>(op.attributes);
  mirror(conv.windows);
  const bool forward = original.form == ConvolutionForm::Forward;
  if (original.form == ConvolutionForm::FilterGradient) {
    // The operator's result is a filter. Convolving either image with that filter's gradient gives
    // the gradient of the other image.
    std::swap(op.inputs[0], op.inputs[1]);
    conv.form = index_ == 0 ? ConvolutionForm::Transposed : ConvolutionForm::Forward;
    conv.windows = index_ == 0 ? conv.windows : original.windows;
  } else if (index_ == 0) {
    conv.form = forward ? ConvolutionForm::Transposed : ConvolutionForm::Forward;
  } else {
    conv.form = ConvolutionForm::FilterGradient;
    if (forward) {
      std::swap(op.inputs[0], op.inputs[1]);
      conv.windows = original.windows;
    }
  }
  return editor_.add(std::move(op), input_);
}

TensorId GradientRules::of_elementwise() {
  const GradientReads gradient_reads = info(op_.opcode).gradient_reads;
  const Tensor result = editor_.tensor(op_.result());
  const TensorId full = gradient_reads == GradientReads::NoWork
                            ? from_result_
                            : editor_.add(reversed(gradient_reads), result);
  if (input_.shape != result.shape) {
    return summed(Opcode::ReduceSum, {full});
  }
  return input_.type == editor_.tensor(full).type
             ? full
             : editor_.add(name_, Opcode::Convert, {full}, input_);
}

// One reduction gives the gradients of the scale and the shift. The gradient of the values needs
// the same sums.
TensorId GradientRules::of_batch_norm() {
  if (index_ == Moments) {
    return kNoGradient;
  }
  if (batch_norm_sums_ == kNoGradient) {
    batch_norm_sums_ = editor_.add(
        op_.name + "/weight_grad", Opcode::ReduceDot, {from_result_, op_.inputs[Values]},
        editor_.tensor(op_.inputs[Moments]), batch_norm_axes(editor_.tensor(from_result_).shape));
  }
  if (index_ != Values) {
    return editor_.add(name_, Opcode::Slice, {batch_norm_sums_}, input_);
  }
  Operator op = reversed(GradientReads::Inputs);
  op.inputs.push_back(sync_batch_norm_.devices() > 1
                          ? editor_.add_collective(name_ + "/exchange", Opcode::AllReduce,
                                                   {sync_batch_norm_}, batch_norm_sums_,
                                                   editor_.tensor(batch_norm_sums_))
                          : batch_norm_sums_);
  return editor_.add(std::move(op), input_);
}

TensorId GradientRules::of_normalization() {
  if (index_ == 0) {
    return editor_.add(reversed(info(op_.opcode).gradient_reads), input_);
  }
  return index_ == Scale ? summed(Opcode::ReduceDot, {from_result_, op_.inputs[Values]})
                         : summed(Opcode::ReduceSum, {from_result_});
}

TensorId GradientRules::of_reduction() {
  Operator op = reversed(info(op_.opcode).gradient_reads);
  if (op_.kind() == OpKind::Reduction) {
    op.attributes = ElementwiseAttrs{};
  } else {
    mirror(std::get<PoolingAttrs>(op.attributes).windows);
  }
  return editor_.add(std::move(op), input_);
}

TensorId GradientRules::of_attention() {
  const bool of_keys = index_ == 1 || index_ == 2;
  TensorId& kernel = kernels_[of_keys ? 1 : 0];
  if (kernel != kNoGradient) {
    return editor_.add_result(kernel, name_, input_);
  }
  if (row_sums_ == kNoGradient) {
    const Tensor sums = log_sum_exp_of(op_);
    row_sums_ = editor_.add_result(op_.result(), sums.name, sums);
  }
  Operator forward = op_;
  forward.results.push_back(row_sums_);
  return kernel =
             editor_.add(attention_gradient(std::move(forward), from_result_, of_keys), input_);
}

TensorId GradientRules::of_collective() {
  Opcode opcode = op_.opcode;
  if (opcode == Opcode::AllGather || opcode == Opcode::ReduceScatter) {
    opcode = opcode == Opcode::AllGather ? Opcode::ReduceScatter : Opcode::AllGather;
  }
  return editor_.add_collective(name_, opcode, op_.as<CollectiveAttrs>(), from_result_, input_);
}

TensorId GradientRules::of_movement() {
  if (op_.opcode == Opcode::Transpose) {
    std::vector<int> inverse(op_.axes().size());
    for (size_t i = 0; i < inverse.size(); ++i) {
      inverse[op_.axes()[i]] = static_cast<int>(i);
    }
    return editor_.add(name_, Opcode::Transpose, {from_result_}, input_, inverse);
  }
  const int64_t grown =
      element_count(editor_.tensor(op_.result()).shape) - element_count(input_.shape);
  if (grown > 0 && op_.opcode != Opcode::Concat && op_.opcode != Opcode::Pad) {
    return summed(Opcode::ReduceSum, {from_result_});
  }
  return editor_.add(name_,
                     grown == 0 ? Opcode::Reshape : (grown > 0 ? Opcode::Slice : Opcode::Pad),
                     {from_result_}, input_);
}

}  // namespace tpusim
