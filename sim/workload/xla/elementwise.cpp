#include <algorithm>
#include <array>
#include <cmath>

#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

// Each XLA instruction maps to the opcode whose cost is nearest to its own.
constexpr auto kElementwise = std::to_array<std::pair<std::string_view, Opcode>>({
    {"abs", Opcode::Abs},
    {"acos", Opcode::Arc},
    {"acosh", Opcode::Hyperbolic},
    {"add", Opcode::Add},
    {"and", Opcode::Logic},
    {"asin", Opcode::Arc},
    {"asinh", Opcode::Hyperbolic},
    {"atan", Opcode::Arc},
    {"atan2", Opcode::Arc},
    {"atanh", Opcode::Hyperbolic},
    {"bessel_i1e", Opcode::Erf},
    {"cbrt", Opcode::Hyperbolic},
    {"ceil", Opcode::Round},
    {"clamp", Opcode::Clip},
    {"compare", Opcode::Compare},
    {"convert", Opcode::Convert},
    {"cosh", Opcode::Hyperbolic},
    {"cosine", Opcode::Cos},
    {"count_leading_zeros", Opcode::Not},
    {"digamma", Opcode::Tan},
    {"divide", Opcode::Div},
    {"erf", Opcode::Erf},
    {"erf_inv", Opcode::Erf},
    {"erfc", Opcode::Erf},
    {"exponential", Opcode::Exp},
    {"exponential_minus_one", Opcode::Exp},
    {"floor", Opcode::Round},
    {"is_finite", Opcode::Abs},
    {"is_inf", Opcode::Abs},
    {"is_neg_inf", Opcode::Abs},
    {"is_pos_inf", Opcode::Abs},
    {"lgamma", Opcode::Tan},
    {"log", Opcode::Log},
    {"log_plus_one", Opcode::Log},
    {"logistic", Opcode::Sigmoid},
    {"maximum", Opcode::Max},
    {"minimum", Opcode::Min},
    {"mulhi", Opcode::Mul},
    {"multiply", Opcode::Mul},
    {"negate", Opcode::Neg},
    {"next_after", Opcode::Logic},
    {"not", Opcode::Not},
    {"or", Opcode::Logic},
    {"polygamma", Opcode::Pow},
    {"popcnt", Opcode::Not},
    {"power", Opcode::Pow},
    {"reduce_precision", Opcode::Round},
    {"remainder", Opcode::Mod},
    {"round_nearest_afz", Opcode::Round},
    {"round_nearest_even", Opcode::Round},
    {"rsqrt", Opcode::Rsqrt},
    {"select", Opcode::Select},
    {"shift_left", Opcode::Logic},
    {"shift_right_arithmetic", Opcode::Logic},
    {"shift_right_logical", Opcode::Logic},
    {"sign", Opcode::Sign},
    {"sine", Opcode::Sin},
    {"sinh", Opcode::Hyperbolic},
    {"sqrt", Opcode::Sqrt},
    {"square", Opcode::Square},
    {"subtract", Opcode::Sub},
    {"tan", Opcode::Tan},
    {"tanh", Opcode::Tanh},
    {"uniform_dequantize", Opcode::Convert},
    {"uniform_quantize", Opcode::Quantize},
    {"xor", Opcode::Logic},
    {"zeta", Opcode::Pow},
});

/// XLA expands these instructions into several polynomials, each of which costs about as much as
/// the instruction's opcode above.
constexpr auto kPolynomials = std::to_array<std::pair<std::string_view, int>>({{"bessel_i1e", 4},
                                                                               {"digamma", 4},
                                                                               {"erf_inv", 3},
                                                                               {"lgamma", 4},
                                                                               {"polygamma", 24},
                                                                               {"zeta", 20}});

/// Drops the dialect, and the prefix of CHLO's forms that broadcast their operands as NumPy does.
std::string_view plain_name(std::string_view name) {
  constexpr std::string_view kPrefix = "broadcast_";
  name.remove_prefix(name.rfind('.') + 1);
  return name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0);
}

bool compares(std::string_view direction, double a, double b) {
  if (a == b) {
    return direction == "EQ" || direction == "LE" || direction == "GE";
  }
  return direction == "NE" || direction.starts_with(a < b ? 'L' : 'G');
}

/// Evaluates an instruction on known scalars, so that a loop's iterations can be counted and its
/// slices indexed.
std::optional<double> constant_fold(const Call& call) {
  std::vector<double> x;
  for (const Value& operand : call.operands) {
    if (!operand.known) {
      return std::nullopt;
    }
    x.push_back(*operand.known);
  }
  return fold_integers(call.op, call.type().element, x);
}

/// Follows arithmetic on the positions of tokens, from which a causal mask may come.
void follow_pattern(const Call& call, Opcode opcode, const Value& result) {
  std::vector<std::optional<IndexPattern>> operands;
  for (const Value& operand : call.operands) {
    operands.push_back(
        call.out.pattern(operand.shape.empty() ? spread(operand, result.shape, {}) : operand));
  }
  // A mask's floating-point elements are whole numbers or infinite.
  const DataType type = is_floating(result.type) ? DataType::Int32 : result.type;
  if (const std::optional<IndexPattern> pattern = combine_patterns(
          opcode, result.shape, operands,
          [&](const std::vector<double>& x) { return fold_integers(call.op, type, x); })) {
    call.out.set_pattern(result, *pattern);
  }
}

void broadcast_operands(Call& call) {
  const Shape& shape = call.type().shape;
  for (Value& operand : call.operands) {
    Order places = identity_order(shape.size());
    if (operand.shape.size() < shape.size() && call.op.numbers.contains(Key::Dimensions)) {
      places = call.axes(Key::Dimensions, shape);
    } else if (operand.shape.size() < shape.size()) {
      places.erase(places.begin(), places.end() - std::ssize(operand.shape));
    }
    operand = spread(operand, shape, places);
  }
}

}  // namespace

std::optional<double> fold_integers(const Instruction& op, DataType type,
                                    const std::vector<double>& x) {
  const Opcode opcode = elementwise_opcode(op.opcode).value_or(Opcode::Copy);
  const double a = x.front();
  const double b = x.back();
  const bool is_boolean = type == DataType::Bool;
  if (is_floating(type)) {
    return opcode == Opcode::Convert ? std::optional(a) : std::nullopt;
  }
  switch (opcode) {
    case Opcode::Add:
      return a + b;
    case Opcode::Sub:
      return a - b;
    case Opcode::Mul:
      return a * b;
    case Opcode::Div:
      return std::trunc(a / b);
    case Opcode::Mod:
      return std::fmod(a, b);
    case Opcode::Max:
      return std::max(a, b);
    case Opcode::Min:
      return std::min(a, b);
    case Opcode::Neg:
      return -a;
    case Opcode::Sign:
      return a == 0 ? 0 : std::copysign(1, a);
    case Opcode::Clip:
      return std::min(std::max(x[x.size() / 2], a), b);
    case Opcode::Select:
      return a != 0 ? x[x.size() / 2] : b;
    case Opcode::Compare:
      return compares(op.word, a, b) ? 1 : 0;
    case Opcode::Convert:
      return is_boolean ? std::min(1.0, std::ceil(std::abs(a))) : std::trunc(a);
    case Opcode::Not:
      return is_boolean ? std::optional(1 - a) : std::nullopt;
    case Opcode::Logic:
      if (is_boolean) {
        return op.opcode == "and" ? a * b : (op.opcode == "or" ? std::max(a, b) : std::abs(a - b));
      }
      break;
    default:
      break;
  }
  return std::nullopt;
}

std::optional<Opcode> elementwise_opcode(std::string_view name) {
  const auto* row = std::ranges::find(kElementwise, plain_name(name),
                                      &std::pair<std::string_view, Opcode>::first);
  return row == kElementwise.end() ? std::nullopt : std::optional(row->second);
}

Value elementwise(Emitter& out, Opcode opcode, const Values& operands, DataType type) {
  const auto stored = [&](const Value& value) {
    return element_count(out.tensor(value.tensor).shape);
  };
  const Value& largest = *std::ranges::max_element(operands, {}, [&](const Value& value) {
    return std::tuple(value.shape.size(), stored(value), value.level);
  });
  const ArrayType result{largest.shape, type};
  bool is_computed = false;
  bool are_alike = true;
  for (const Value& operand : operands) {
    require(operand.shape.empty() || operand.shape == result.shape,
            "its operands are {} and {}, which must be equal", format_shape(operand.shape),
            format_shape(result.shape));
    const Tensor& tensor = out.tensor(operand.tensor);
    is_computed |= stored(operand) > 1 || tensor.kind == TensorKind::Activation;
    are_alike &= tensor.shape.empty() ||
                 (tensor.shape == out.tensor(largest.tensor).shape && operand.axes == largest.axes);
  }
  // Scalar arithmetic costs nothing, since the scalar unit does it beside the real work.
  if (!is_computed) {
    return out.uniform(result);
  }
  std::vector<TensorId> inputs(operands.size());
  std::ranges::transform(operands, inputs.begin(), &Value::tensor);
  if (are_alike) {
    Value value = largest;
    value.tensor =
        out.emit(opcode, ElementwiseAttrs{}, inputs, Shape(out.tensor(largest.tensor).shape), type);
    value.type = type;
    value.version = 0;
    value.level = std::ranges::max_element(operands, {}, &Value::level)->level;
    return value;
  }

  const Order order = out.order_of(largest);
  const bool has_rank = out.tensor(largest.tensor).shape.size() == order.size() && order.size() > 1;
  ElementwiseAttrs attrs;
  Shape shape;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value& operand = operands[i];
    const Shape own = out.tensor(operand.tensor).shape;
    // A vector, such as a bias, can be broadcast along any one axis without being rearranged.
    const auto along = static_cast<int>(
        std::ranges::find_if(
            order, [&](int axis) { return !operand.axes.empty() && operand.axes[axis] == 0; }) -
        order.begin());
    if (has_rank && own.size() == 1 && own[0] > 1 && attrs.axis.value_or(along) == along) {
      attrs.axis = along;
      Shape spread(order.size(), 1);
      spread[along] = own[0];
      shape = broadcast_shape(shape, spread);
    } else if (!own.empty()) {
      inputs[i] =
          operand.shape.empty() ? out.compact(operand, {}) : out.compact(operand, order, !has_rank);
      shape = broadcast_shape(shape, out.tensor(inputs[i]).shape);
    }
  }
  return out.wrap(out.emit(opcode, attrs, inputs, shape, type), result, order);
}

Value lower_elementwise(Call& call, Opcode opcode) {
  if (call.op.opcode.starts_with("broadcast_")) {
    broadcast_operands(call);
  }
  Value first = call.operand(0);
  const DataType type = call.type().element;
  if (const std::optional<double> known = constant_fold(call); known && std::isfinite(*known)) {
    return call.out.uniform(
        {std::ranges::max(call.operands, {}, [](const Value& v) { return v.shape.size(); }).shape,
         type},
        known);
  }
  if (const DataType stored = call.out.tensor(first.tensor).type;
      opcode == Opcode::Convert && (stored == type || element_bits(stored) < element_bits(type))) {
    first.type = type;
    return first;
  }
  Values operands = call.operands;
  if (opcode == Opcode::Max && operands.size() == 2 && operands[1].known == 0 &&
      !first.shape.empty()) {
    return elementwise(call.out, Opcode::Relu, {first}, type);
  }
  if (info(opcode).arity == 1 && operands.size() > 1) {
    operands = {std::ranges::max(operands, {}, [&](const Value& value) {
      return std::pair(value.shape.size(), element_count(call.out.tensor(value.tensor).shape));
    })};
  }
  const auto* polynomial = std::ranges::find(kPolynomials, plain_name(call.op.operation()),
                                             &std::pair<std::string_view, int>::first);
  for (int left = polynomial == kPolynomials.end() ? 1 : polynomial->second; left > 0; --left) {
    // The second operand of a quantization, or of a series' later terms, is a scalar.
    if (operands.size() == 1 && (opcode == Opcode::Quantize || opcode == Opcode::Pow)) {
      operands.push_back(call.out.uniform({}));
    }
    operands = {elementwise(call.out, opcode, operands, type)};
  }
  if (call.out.stored_elements(operands[0]) > 1) {
    follow_pattern(call, opcode, operands[0]);
  }
  return operands[0];
}

}  // namespace tpusim::xla
