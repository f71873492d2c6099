// The three batch norm instructions. PyTorch/XLA writes its layer norm and group norm with them
// too, with a "feature" for each row.
#include <algorithm>
#include <array>

#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

/// Under --train the operator uses the batch's own statistics, as any
/// batch norm does.
Values batch_norm_inference(Call& call) {
  const Value& values = call.operand(0);
  const int features = call.axis(values.shape);
  require(values.shape.size() > 1, "it needs examples and features");
  Order order = identity_order(values.shape.size());
  std::erase(order, features);
  order.insert(order.begin() + 1, features);
  std::vector<TensorId> inputs{call.out.whole(values, order)};
  for (size_t i = 1; i < 5; ++i) {
    inputs.push_back(call.out.whole(call.operand(i), {0}));
  }
  Order axes = identity_order(order.size());
  std::erase(axes, 1);
  return {call.out.wrap(call.out.emit(Opcode::BatchNorm, NormalizationAttrs{axes}, inputs,
                                      permuted(values.shape, order), call.type().element),
                        call.type(), order)};
}

/// Arithmetic on the instruction's first operand, and on vectors with an element for each feature.
class FeatureArithmetic {
 public:
  explicit FeatureArithmetic(Call& call)
      : out_(call.out),
        shape_(call.operand(0).shape),
        type_(call.type().element),
        features_(call.axis(shape_)),
        others_(identity_order(shape_.size())) {
    std::erase(others_, features_);
  }

  /// Applies an opcode. A vector is broadcast if another operand is the whole array.
  [[nodiscard]] Value apply(Opcode opcode, Values operands) const {
    const bool has_array = std::ranges::count(operands, shape_, &Value::shape) > 0;
    for (Value& operand : operands) {
      if (has_array && operand.shape.size() == 1) {
        operand = spread(operand, shape_, {features_});
      }
    }
    return elementwise(out_, opcode, operands, type_);
  }
  [[nodiscard]] Value reduce(Opcode opcode, const Value& array) const {
    require(array.shape == shape_, "its arrays are {} and {}, which must be equal",
            format_shape(array.shape), format_shape(shape_));
    return reduced(out_, opcode, array, others_, type_);
  }
  [[nodiscard]] Value inverse_deviation(const Value& variance) const {
    return apply(Opcode::Rsqrt, {apply(Opcode::Add, {variance, out_.uniform({{}, type_})})});
  }
  /// Whether each feature's elements are one row along the last axis.
  [[nodiscard]] bool has_rows() const {
    return features_ + 1 < std::ssize(shape_) && shape_.back() > 1 &&
           shape_[features_] * shape_.back() == element_count(shape_);
  }

 private:
  Emitter& out_;
  Shape shape_;
  DataType type_;
  int features_;
  Order others_;
};

/// The operands are the array, the scale and the offset. The results are the normalized array, the
/// mean and the variance. As in XLA, one pass over the array finds both statistics.
Values batch_norm_training(Call& call) {
  using enum Opcode;
  const FeatureArithmetic math(call);
  const Value& x = call.operand(0);
  const Value mean = math.reduce(ReduceMean, x);
  const Value mean_square = math.reduce(ReduceMean, math.apply(Square, {x}));
  const Value variance = math.apply(Sub, {mean_square, math.apply(Square, {mean})});
  Value y = math.has_rows()
                ? along_axis(call.out, LayerNorm, {x}, static_cast<int>(x.shape.size()) - 1,
                             call.type().element)
                : math.apply(Mul, {math.apply(Sub, {x, mean}), math.inverse_deviation(variance)});
  if (call.operand(1).known != 1) {
    y = math.apply(Mul, {y, call.operand(1)});
  }
  if (call.operand(2).known != 0) {
    y = math.apply(Add, {y, call.operand(2)});
  }
  return {y, mean, variance};
}

/// The operands are the array, the scale, the mean, the variance and the result's gradient. The
/// results are the gradients of the array, the scale and the offset.
Values batch_norm_grad(Call& call) {
  using enum Opcode;
  const FeatureArithmetic math(call);
  const Value& gradient = call.operand(4);
  const Value inverse = math.inverse_deviation(call.operand(3));
  const Value centred = math.apply(Sub, {call.operand(0), call.operand(2)});
  const Value of_offset = math.reduce(ReduceSum, gradient);
  const Value of_scale =
      math.apply(Mul, {math.reduce(ReduceSum, math.apply(Mul, {gradient, centred})), inverse});
  // The centred array is computed again, so that it need not be stored while the sums are taken.
  call.out.stop_reuse();
  const Value along = math.apply(Mul, {math.apply(Sub, {call.operand(0), call.operand(2)}),
                                       math.apply(Mul, {of_scale, inverse})});
  const Value rest = math.apply(Sub, {math.apply(Sub, {gradient, of_offset}), along});
  return {math.apply(Mul, {rest, math.apply(Mul, {call.operand(1), inverse})}), of_scale,
          of_offset};
}

constexpr auto kNormalizationRules = std::to_array<Rule>({
    {"batch_norm_inference", batch_norm_inference},
    {"batch_norm_training", batch_norm_training},
    {"batch_norm_grad", batch_norm_grad},
});

}  // namespace

std::span<const Rule> normalization_rules() { return kNormalizationRules; }

}  // namespace tpusim::xla
