// Elementwise operators. Their values are also computed at import, where shapes may depend on them.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

using Arguments = const Values&;
using Evaluator = double (*)(Arguments);

const std::map<std::string_view, Evaluator>& evaluators() {
  static const std::map<std::string_view, Evaluator> kEvaluators{
      {"Add", [](Arguments x) { return x[0] + x[1]; }},
      {"Sum", [](Arguments x) { return std::accumulate(x.begin(), x.end(), 0.0); }},
      {"Sub", [](Arguments x) { return x[0] - x[1]; }},
      {"Mul", [](Arguments x) { return x[0] * x[1]; }},
      {"Div", [](Arguments x) { return x[0] / x[1]; }},
      {"Mod", [](Arguments x) { return x[0] - std::floor(x[0] / x[1]) * x[1]; }},
      {"Pow", [](Arguments x) { return std::pow(x[0], x[1]); }},
      {"Max", [](Arguments x) { return std::ranges::max(x); }},
      {"Min", [](Arguments x) { return std::ranges::min(x); }},
      {"Neg", [](Arguments x) { return -x[0]; }},
      {"Abs", [](Arguments x) { return std::abs(x[0]); }},
      {"Sign", [](Arguments x) { return x[0] == 0 ? 0 : std::copysign(1.0, x[0]); }},
      {"Exp", [](Arguments x) { return std::exp(x[0]); }},
      {"Log", [](Arguments x) { return std::log(x[0]); }},
      {"Sin", [](Arguments x) { return std::sin(x[0]); }},
      {"Cos", [](Arguments x) { return std::cos(x[0]); }},
      {"Sqrt", [](Arguments x) { return std::sqrt(x[0]); }},
      {"Reciprocal", [](Arguments x) { return 1 / x[0]; }},
      {"Floor", [](Arguments x) { return std::floor(x[0]); }},
      {"Ceil", [](Arguments x) { return std::ceil(x[0]); }},
      {"Round", [](Arguments x) { return std::nearbyint(x[0]); }},
      {"Relu", [](Arguments x) { return std::max(x[0], 0.0); }},
      {"Cast", [](Arguments x) { return x[0]; }},
      {"CastLike", [](Arguments x) { return x[0]; }},
      {"Where", [](Arguments x) { return x[0] != 0 ? x[1] : x[2]; }},
      {"Equal", [](Arguments x) -> double { return x[0] == x[1]; }},
      {"Less", [](Arguments x) -> double { return x[0] < x[1]; }},
      {"LessOrEqual", [](Arguments x) -> double { return x[0] <= x[1]; }},
      {"Greater", [](Arguments x) -> double { return x[0] > x[1]; }},
      {"GreaterOrEqual", [](Arguments x) -> double { return x[0] >= x[1]; }},
      {"Not", [](Arguments x) -> double { return x[0] == 0; }},
      {"And", [](Arguments x) -> double { return x[0] != 0 && x[1] != 0; }},
      {"Or", [](Arguments x) -> double { return x[0] != 0 || x[1] != 0; }},
      {"Xor", [](Arguments x) -> double { return x[0] != x[1]; }},
  };
  return kEvaluators;
}

double in_type(double value, DataType type) {
  if (type == DataType::Bool) {
    return value != 0 ? 1 : 0;
  }
  constexpr double kLargestFloat = 0x1p127;
  if (is_floating(type)) {
    return std::abs(value) < kLargestFloat ? static_cast<float>(value) : value;
  }
  return std::trunc(value);
}

/// Adds the operator, and computes its values or its pattern with the evaluator of `node_type`.
TensorId evaluate_as(NodeContext& context, std::string_view node_type, Opcode opcode,
                     const Ids& operands, std::optional<DataType> type) {
  const TensorId out = context.map(opcode, operands);
  context.retype(out, type.value_or(context.type(out)));
  const auto evaluator = evaluators().find(node_type);
  if (evaluator == evaluators().end()) {
    return out;
  }
  const auto element = [&](Arguments x) {
    const bool truncates = context.integer("fmod", 0) != 0 && x.size() == 2;
    return in_type(truncates ? std::fmod(x[0], x[1]) : evaluator->second(x), context.type(out));
  };
  const Shape shape = context.shape(out);
  std::vector<std::optional<IndexPattern>> patterns;
  for (const TensorId id : operands) {
    patterns.push_back(context.pattern(id, shape.size()));
  }
  context.with_pattern(out, combine_patterns(opcode, shape, patterns, element));
  if (!std::ranges::all_of(operands, [&](TensorId id) { return context.known(id) != nullptr; }) ||
      !context.draft.may_know(shape)) {
    return out;
  }
  Values results;
  for_each_index(shape, [&](const Integers& index) {
    Values arguments;
    for (const TensorId id : operands) {
      arguments.push_back((*context.known(id))[offset_of(context.shape(id), index)]);
    }
    results.push_back(element(arguments));
  });
  context.draft.known[out] = std::move(results);
  return out;
}

Ids compute(NodeContext& context, const Ids& operands, std::optional<DataType> type = {}) {
  return {evaluate_as(context, context.node.type, context.opcode, operands, type)};
}

Ids plain(NodeContext& context) { return compute(context, context.given()); }
Ids predicate(NodeContext& context) { return compute(context, context.given(), DataType::Bool); }
Ids classify(NodeContext& context) {
  return compute(context, {context.in(0), context.in(0)}, DataType::Bool);
}
Ids variadic(NodeContext& context) {
  return context.inputs.size() == 1 ? Ids{context.in(0)} : plain(context);
}
Ids mean(NodeContext& context) { return {context.scale(variadic(context)[0])}; }
Ids where(NodeContext& context) {
  return compute(context, context.given(), context.type(context.in(1)));
}
/// Lowers an operator on its first input alone. Any other inputs are scalars.
Ids unary(NodeContext& context) { return compute(context, {context.in(0)}); }

/// Clip's bounds are attributes in early opsets, and optional inputs in later ones.
Ids clip(NodeContext& context) {
  const TensorId out = unary(context)[0];
  if (std::ranges::all_of(context.given(),
                          [&](TensorId id) { return context.known(id) != nullptr; })) {
    const double least = context.has(1) ? context.scalar(1) : context.real("min", -HUGE_VAL);
    const double most = context.has(2) ? context.scalar(2) : context.real("max", HUGE_VAL);
    Values values = context.values(0);
    for (double& value : values) {
      value = std::min(std::max(value, least), most);
    }
    context.draft.known[out] = std::move(values);
  }
  return {out};
}

Ids power(NodeContext& context) {
  const Values* exponent = context.known(context.in(1));
  if (exponent == nullptr || exponent->size() != 1 || context.known(context.in(0)) != nullptr ||
      context.in_shape(1).size() > context.in_shape(0).size()) {
    return plain(context);
  }
  static const std::map<double, Opcode> kPowers{{2, Opcode::Square},
                                                {3, Opcode::Cube},
                                                {0.5, Opcode::Sqrt},
                                                {-0.5, Opcode::Rsqrt},
                                                {-1, Opcode::Reciprocal}};
  const auto found =
      std::ranges::find(kPowers, exponent->front(), [](const auto& row) { return row.first; });
  return found == kPowers.end() ? plain(context) : Ids{context.map(found->second, {context.in(0)})};
}

Ids cast_to(NodeContext& context, DataType type) {
  return type == context.type(context.in(0)) ? Ids{context.in(0)}
                                             : compute(context, {context.in(0)}, type);
}
Ids cast(NodeContext& context) { return cast_to(context, data_type(context.integer("to"))); }
Ids cast_like(NodeContext& context) { return cast_to(context, context.type(context.in(1))); }

/// Dropout is the identity unless the model was exported for training.
Ids dropout(NodeContext& context) {
  const bool is_training = context.has(2) && context.scalar(2) != 0;
  return {is_training ? unary(context)[0] : context.in(0),
          context.constant(context.in_shape(0), DataType::Bool)};
}

Ids triangle(NodeContext& context) {
  const Shape shape = context.in_shape(0);
  require(shape.size() > 1, "the input is {}; it must be a matrix", format_shape(shape));
  const TensorId x = context.in(0);
  const Shape matrix(shape.end() - 2, shape.end());
  const TensorId mask = context.constant(matrix, DataType::Bool);
  if (!context.has(1) || context.known(context.in(1)) != nullptr) {
    const IndexPattern rows{{1, 0}, context.has(1) ? context.scalar(1) : 0};
    const Evaluator keeps =
        evaluators().at(context.integer("upper", 1) != 0 ? "LessOrEqual" : "GreaterOrEqual");
    context.with_pattern(
        mask, combine_patterns(Opcode::Compare, matrix, {rows, IndexPattern{{0, 1}}}, keeps));
  }
  // An exporter stores the matrix that it cuts a mask from, and that matrix is full of one number.
  if (context.draft.stored.contains(x) && !context.pattern(x, shape.size())) {
    context.with_pattern(x, IndexPattern{std::vector<double>(shape.size()), 1});
  }
  const TensorId zero = context.constant({}, context.type(x), Values{0});
  return {evaluate_as(context, "Where", Opcode::Select, {mask, x, zero}, context.type(x))};
}

/// Random numbers are costed as a dropout, which draws its own random bits.
Ids random(NodeContext& context, const Shape& shape, DataType type) {
  // The seed is an input from the host, so that the random numbers are not folded into a constant.
  const TensorId seed =
      context.draft.add({context.layer + "/seed", {}, DataType::Int32, TensorKind::Input});
  const bool is_typed = context.attribute("dtype") != nullptr;
  return {context.retype(context.map(Opcode::Dropout, {context.broadcast(seed, shape)}),
                         is_typed ? data_type(context.integer("dtype")) : type)};
}
Ids random_of_shape(NodeContext& context) {
  return random(context, context.list("shape"), DataType::Float32);
}
Ids random_like(NodeContext& context) {
  return random(context, context.in_shape(0), context.type(context.in(0)));
}

Ids gated(NodeContext& context) {
  return {context.map(Opcode::Mul, {unary(context)[0], context.in(1)})};
}

}  // namespace

Rules elementwise_rules() {
  return {
      {"Add", plain, Opcode::Add},
      {"Sub", plain, Opcode::Sub},
      {"Mul", plain, Opcode::Mul},
      {"Div", plain, Opcode::Div},
      {"Mod", plain, Opcode::Mod},
      {"Pow", power, Opcode::Pow},
      {"Sum", variadic, Opcode::Add},
      {"Mean", mean, Opcode::Add},
      {"Max", variadic, Opcode::Max},
      {"Min", variadic, Opcode::Min},
      {"Neg", plain, Opcode::Neg},
      {"Abs", plain, Opcode::Abs},
      {"Sign", plain, Opcode::Sign},
      {"Floor", plain, Opcode::Round},
      {"Ceil", plain, Opcode::Round},
      {"Round", plain, Opcode::Round},
      {"Clip", clip, Opcode::Clip},
      {"Exp", plain, Opcode::Exp},
      {"Log", plain, Opcode::Log},
      {"Sqrt", plain, Opcode::Sqrt},
      {"Reciprocal", plain, Opcode::Reciprocal},
      {"Erf", plain, Opcode::Erf},
      {"Sin", plain, Opcode::Sin},
      {"Cos", plain, Opcode::Cos},
      {"Tan", plain, Opcode::Tan},
      {"Asin", plain, Opcode::Arc},
      {"Acos", plain, Opcode::Arc},
      {"Atan", plain, Opcode::Arc},
      {"Sinh", plain, Opcode::Hyperbolic},
      {"Cosh", plain, Opcode::Hyperbolic},
      {"Asinh", plain, Opcode::Hyperbolic},
      {"Acosh", plain, Opcode::Hyperbolic},
      {"Atanh", plain, Opcode::Hyperbolic},
      {"Relu", plain, Opcode::Relu},
      {"LeakyRelu", plain, Opcode::LeakyRelu},
      {"ThresholdedRelu", plain, Opcode::Clip},
      {"Shrink", plain, Opcode::LeakyRelu},
      {"PRelu", plain, Opcode::Prelu},
      {"Elu", plain, Opcode::Elu},
      {"Selu", plain, Opcode::Elu},
      {"Celu", plain, Opcode::Elu},
      {"Softplus", plain, Opcode::Softplus},
      {"Softsign", plain, Opcode::Softsign},
      {"Sigmoid", plain, Opcode::Sigmoid},
      {"HardSigmoid", plain, Opcode::HardSigmoid},
      {"HardSwish", plain, Opcode::HardSwish},
      {"Swish", plain, Opcode::Silu},
      {"Tanh", plain, Opcode::Tanh},
      {"Mish", plain, Opcode::Mish},
      {"Gelu", plain, Opcode::Gelu},
      {"Equal", predicate, Opcode::Compare},
      {"Less", predicate, Opcode::Compare},
      {"LessOrEqual", predicate, Opcode::Compare},
      {"Greater", predicate, Opcode::Compare},
      {"GreaterOrEqual", predicate, Opcode::Compare},
      {"IsNaN", classify, Opcode::Compare},
      {"IsInf", classify, Opcode::Compare},
      {"Not", plain, Opcode::Not},
      {"And", plain, Opcode::Logic},
      {"Or", plain, Opcode::Logic},
      {"Xor", plain, Opcode::Logic},
      {"BitwiseNot", plain, Opcode::Not},
      {"BitwiseAnd", plain, Opcode::Logic},
      {"BitwiseOr", plain, Opcode::Logic},
      {"BitwiseXor", plain, Opcode::Logic},
      {"BitShift", plain, Opcode::Logic},
      {"Where", where, Opcode::Select},
      {"Trilu", triangle},
      {"Cast", cast, Opcode::Convert},
      {"CastLike", cast_like, Opcode::Convert},
      {"Dropout", dropout, Opcode::Dropout},
      {"BitCast", cast, Opcode::Convert},
      {"SwiGLU", gated, Opcode::Silu},
      {"RandomUniform", random_of_shape},
      {"RandomNormal", random_of_shape},
      {"RandomUniformLike", random_like},
      {"RandomNormalLike", random_like},
      {"Bernoulli", unary, Opcode::Dropout},
      {"tpusim.StopGradient", unary, Opcode::StopGradient},
  };
}

}  // namespace tpusim::onnx
