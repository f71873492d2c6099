#include "sim/workload/xla/lowering.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/xla/sharding.h"
#include "sim/workload/xla/sizes.h"

namespace tpusim::xla {
namespace {

constexpr int64_t kMaxSteps = 2'000'000;
constexpr int kMaxCallDepth = 64;
constexpr size_t kMaxNameLength = 1000;
/// Bounds a window's fields, so that they can be multiplied without overflow.
constexpr int64_t kMaxWindowField = int64_t{1} << 30;

/// Parts of JAX's names that say how the program was traced, rather than where in the model an
/// instruction is.
constexpr auto kTracingScopes = std::to_array<std::string_view>(
    {"", "body", "cond", "closed_call", "checkpoint", "scan", "while", "shard_map", "jit", "pjit"});

std::string scope_of(std::string_view name) {
  std::string scope;
  for (const std::string_view part : split(name.substr(0, kMaxNameLength), '/')) {
    if (!find_name(part, kTracingScopes) && !part.starts_with("jit(")) {
      scope.append(part).append("/");
    }
  }
  return scope;
}

const Rule* find_rule(std::string_view name) {
  static const auto kRules = [] {
    std::unordered_map<std::string_view, const Rule*> all;
    for (const auto& rules :
         {collective_rules(), control_rules(), contraction_rules(), movement_rules(),
          normalization_rules(), pallas_rules(), ragged_rules(), reduction_rules(),
          sharding_rules(), sorting_rules(), update_rules()}) {
      for (const Rule& rule : rules) {
        all[rule.name] = &rule;
      }
    }
    return all;
  }();
  const auto found = kRules.find(name);
  return found == kRules.end() ? nullptr : found->second;
}

/// The graph does not record everything that decides the results of these instructions, such as
/// where a slice starts or which comparison orders a sort.
constexpr auto kUnderspecified =
    std::to_array<std::string_view>({"slice", "pad", "dynamic_slice", "dynamic_update_slice",
                                     "gather", "scatter", "clamp", "sort", "reduce_precision"});

std::string salt_of(const Instruction& op, const Values& operands) {
  std::string salt = op.opcode + op.word;
  if (std::ranges::find(kUnderspecified, op.opcode) == kUnderspecified.end()) {
    return salt;
  }
  for (const auto& [key, numbers] : op.numbers) {
    salt += fmt::format(";{}", fmt::join(numbers, " "));
  }
  for (const Value& operand : operands) {
    salt += fmt::format(" %{}:{}", operand.tensor, fmt::join(operand.axes, " "));
  }
  return fmt::format("{};{}", salt, fmt::join(op.regions, " "));
}

std::string versions_of(const Values& operands) {
  std::string versions;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].version != 0) {
      versions += fmt::format(" {}@{}", i, operands[i].version);
    }
  }
  return versions;
}

}  // namespace

const Value& Call::operand(size_t index) const {
  require(index < operands.size(), "it needs {} operands, and has {}", index + 1, operands.size());
  return operands[index];
}

const ArrayType& Call::type(size_t result) const {
  require(result < op.results.size(), "it needs {} results, and has {}", result + 1,
          op.results.size());
  return lowering.module.types[op.results[result]];
}

const Computation& Call::region(size_t index) const {
  require(index < op.regions.size(), "it needs {} computations, and has {}", index + 1,
          op.regions.size());
  return lowering.module.computations[op.regions[index]];
}

Order Call::axes(Key key, const Shape& shape) const { return resolve_axes(op.list(key), shape); }

int Call::axis(const Shape& shape) const {
  const Order all = axes(Key::Dimensions, shape);
  require(all.size() <= 1, "it takes one dimension, and has {}", all.size());
  return all.empty() ? resolve_axis(-1, shape) : all[0];
}

std::vector<Window> read_windows(const Instruction& op, size_t count) {
  std::vector<Window> all(count);
  const auto read = [&](Key key, int64_t Window::*field, size_t first = 0, size_t step = 1) {
    const Shape values = op.list(key);
    require(values.size() <= 1 || values.size() == count * step, "its window needs {} axes", count);
    for (size_t axis = 0; axis < count && !values.empty(); ++axis) {
      const int64_t value = all[axis].*field =
                                values[std::min(values.size() - 1, first + axis * step)];
      require(value <= kMaxWindowField && value >= (step == 1 ? 1 : -kMaxWindowField),
              "{} is out of range for a window", value);
    }
  };
  read(Key::WindowSize, &Window::size);
  read(Key::Stride, &Window::stride);
  read(Key::LhsDilation, &Window::input_dilation);
  read(Key::RhsDilation, &Window::dilation);
  read(Key::Padding, &Window::pad_before, 0, 2);
  read(Key::Padding, &Window::pad_after, 1, 2);
  return all;
}

Window fitted(Window window, int64_t input, int64_t positions) {
  window.pad_after = checked_add(checked_mul(positions - 1, window.stride),
                                 checked_mul(window.size - 1, window.dilation)) -
                     checked_add(checked_mul(input - 1, window.input_dilation), window.pad_before);
  return window;
}

const Value& Lowering::value(ArrayId id) const {
  if (const std::optional<Value>& found = values_[id]) {
    return *found;
  }
  refuse("it uses a value of another function");
}

// JAX gives an instruction's name relative to either the top of the program or the top of its
// function.
Lowering::Context Lowering::inside(const Instruction& op) const {
  Context inner = context;
  std::string own = scope_of(op.name);
  own.erase(0, own.starts_with(context.scope) ? context.scope.size() : 0);
  inner.scope += own;
  inner.path += own;
  return inner;
}

Values Lowering::run(const Computation& body, const Values& arguments) {
  require(body.is_defined, "the function {} is not defined", quote(body.name));
  require(arguments.size() == body.parameters.size(),
          "its computation takes {} arrays, and is given {}", body.parameters.size(),
          arguments.size());
  // The entry function is at depth 0.
  require(context.depth++ <= kMaxCallDepth, "calls and loops are nested more than {} deep",
          kMaxCallDepth);
  for (size_t i = 0; i < arguments.size(); ++i) {
    values_[body.parameters[i].array] = arguments[i];
  }
  steps_ += std::ssize(arguments) / 4 + 1;
  require(steps_ <= kMaxSteps,
          "with its loops written out, the program has more than {} instructions; use fewer steps",
          kMaxSteps);
  for (const Instruction& op : body.instructions) {
    step(op);
  }
  --context.depth;
  Values results;
  for (const ArrayId id : body.results) {
    results.push_back(value(id));
  }
  return results;
}

void Lowering::step(const Instruction& op) {
  ++steps_;
  // A loop's constants are the same in each iteration.
  if (op.opcode == "constant" && op.results.size() == 1 && values_[op.results[0]]) {
    return;
  }
  try {
    located([&] { return op.opcode; },
            [&] {
              const TensorId first_new = out_.tensor_count();
              const Values results = lower(op);
              require(results.size() == op.results.size(),
                      "it gives {} arrays, but its type says {}", results.size(),
                      op.results.size());
              for (size_t i = 0; i < results.size(); ++i) {
                values_[op.results[i]] =
                    op.opcode == "bitcast"
                        ? results[i]
                        : laid_out(results[i], module.types[op.results[i]], first_new);
              }
            });
  } catch (const InputError& error) {
    throw TextError{op.offset, error.what()};
  }
}

Values Lowering::lower(const Instruction& op) {
  Call call{*this, out_, op};
  int level = context.level;
  for (const ArrayId id : op.operands) {
    level = std::max(level, call.operands.emplace_back(value(id)).level);
  }
  const std::string path = inside(op).path;
  out_.begin({.name = op.name.empty() || path.empty() ? context.path + op.opcode
                                                      : path.substr(0, path.size() - 1),
              .level = level,
              .salt = salt_of(op, call.operands),
              .versions = versions_of(call.operands),
              .passes = op.passes});

  const bool is_custom = op.opcode == "custom_call";
  const std::string_view name = op.operation();
  const Rule* rule = find_rule(name);
  const std::optional<Opcode> opcode = elementwise_opcode(name);
  require(rule != nullptr || opcode, "{} is not supported; {}",
          is_custom ? "the target " + quote(name) : "this operator",
          is_custom ? "its cost cannot be known from the program, so lower the model with plain "
                      "operators in its place"
                    : "docs/reference/xla.md lists those that are");
  require(std::ranges::none_of(op.results,
                               [&](ArrayId id) { return is_symbolic(module.types[id].shape); }),
          "a size is symbolic inside a shard_map or a reduction; lower the program with that size "
          "fixed");
  if (op.results.size() == 1 && element_count(call.type().shape) == 0) {
    return {out_.uniform(call.type())};
  }
  const Takes takes = rule == nullptr ? Takes::Plain : rule->takes;
  if (takes < Takes::Globals &&
      std::ranges::any_of(call.operands, [](const Value& v) { return v.global != nullptr; })) {
    return {lower_outside_shard_map(call, opcode)};
  }
  if (takes < Takes::Stacks) {
    std::ranges::transform(call.operands, call.operands.begin(),
                           [&](const Value& v) { return out_.plain(v); });
  }
  return rule != nullptr ? rule->lower(call)
                         : Values{lower_elementwise(call, opcode.value_or(Opcode::Copy))};
}

/// Gives a value the layout that its type states. A tensor that the instruction has just made
/// simply takes the layout. Any other tensor is copied, unless it already has that layout.
Value Lowering::laid_out(const Value& value, const ArrayType& type, TensorId first_new) {
  if (!type.layout || context.is_fused || value.stack || value.global ||
      value.shape != type.shape || element_count(type.shape) <= 1) {
    return value;
  }
  const Order order = out_.order_of(value);
  Layout layout = *type.layout;
  for (int& axis : layout.order) {
    axis = static_cast<int>(std::ranges::find(order, axis) - order.begin());
  }
  TensorId id = out_.whole(value, order);
  const Tensor tensor = out_.tensor(id);
  const bool is_free = id >= first_new && !tensor.layout;
  const bool has_it = tensor.layout && tensor.layout->order == layout.order &&
                      tensor.layout->sublanes == layout.sublanes;
  if (tensor.type != type.element || !(is_free || has_it)) {
    out_.stop_reuse();
    id = tensor.type == type.element
             ? out_.emit(Opcode::Copy, MovementAttrs{}, {id}, tensor.shape, type.element)
             : out_.emit(Opcode::Convert, ElementwiseAttrs{}, {id}, tensor.shape, type.element);
    out_.allow_writes(id);
  }
  out_.tensor(id).layout = layout;
  Value result = out_.wrap(id, type, order);
  result.level = value.level;
  result.version = id == value.tensor ? value.version : result.version;
  return result;
}

}  // namespace tpusim::xla
