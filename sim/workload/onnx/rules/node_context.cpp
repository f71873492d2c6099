#include "sim/workload/onnx/rules/node_context.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/base/integer.h"
#include "sim/support/text.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

/// A pattern survives a reshape that only adds or drops axes of size 1.
std::optional<IndexPattern> reshaped_pattern(std::optional<IndexPattern> pattern, const Shape& from,
                                             const Shape& to) {
  if (!pattern) {
    return pattern;
  }
  const std::vector<double> steps = std::exchange(pattern->steps, std::vector<double>(to.size()));
  for (size_t old = 0, axis = 0; old < from.size(); ++old) {
    for (; from[old] != 1 && axis < to.size() && to[axis] == 1; ++axis) {
    }
    if (from[old] != 1 && (axis == to.size() || to[axis] != from[old])) {
      return std::nullopt;
    }
    if (from[old] != 1) {
      pattern->steps[axis++] = steps[old];
    }
  }
  return pattern;
}

}  // namespace

TensorId Draft::add(Tensor tensor, std::optional<Values> values) {
  const TensorId id = builder.add_maybe_empty(std::move(tensor));
  if (values) {
    known[id] = std::move(*values);
  }
  return id;
}

TensorId Draft::add(const StoredTensor& tensor, bool is_initializer) {
  const DataType type = data_type(tensor.type);
  const bool is_quantized =
      (type == DataType::Int8 || type == DataType::Int4) && tensor.shape.size() > 1;
  const bool is_learned = !tensor.shape.empty() && (is_floating(type) || is_quantized);
  const TensorId id = add(
      {tensor.name, tensor.shape, type, is_learned ? TensorKind::Parameter : TensorKind::Constant},
      tensor.values);
  stored.insert(id);
  if (is_learned && !is_initializer) {
    hints.node_held.insert(id);
  }
  return id;
}

bool Draft::may_know(const Shape& shape) {
  const int64_t count = element_count(shape);
  if (count <= kMaxKnownElements) {
    return true;
  }
  if (count > std::ranges::max(shape)) {
    return false;
  }
  const bool fits = count <= long_values_left;
  long_values_left -= fits ? count : 0;
  lacks_long_values |= !fits;
  return fits;
}

std::string Draft::unique_name(const std::string& name) {
  std::string unique = name;
  while (!names.try_emplace(unique, 1).second) {
    unique = fmt::format("{}_{}", name, ++names[name]);
  }
  return unique;
}

int64_t to_integer(double value) {
  constexpr double kLimit = 0x1p61;
  return std::isnan(value) ? 0 : static_cast<int64_t>(std::clamp(value, -kLimit, kLimit));
}

int64_t span_size(const Shape& shape, int64_t from, int64_t to) {
  return element_count({shape.begin() + from, shape.begin() + to});
}

void for_each_index(const Shape& shape, const std::function<void(const Integers&)>& visit) {
  Integers index(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (size_t dim = shape.size(); dim > 0 && ++index[dim - 1] == shape[dim - 1]; --dim) {
      index[dim - 1] = 0;
    }
  }
}

size_t offset_of(const Shape& shape, const Integers& index) {
  int64_t offset = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    offset = offset * shape[dim] + index[index.size() - shape.size() + dim] % shape[dim];
  }
  return static_cast<size_t>(offset);
}

bool NodeContext::has(size_t input) const {
  return input < inputs.size() && inputs[input] != kAbsent;
}

bool NodeContext::wants(size_t output) const {
  return output < node.outputs.size() && !node.outputs[output].empty();
}

TensorId NodeContext::in(size_t input) const {
  require(has(input), "input {} is missing, and the operator needs it", input + 1);
  return inputs[input];
}

Ids NodeContext::given(size_t count) const {
  Ids ids{in(0)};
  for (size_t input = 1; input < std::min(count, inputs.size()); ++input) {
    if (has(input)) {
      ids.push_back(inputs[input]);
    }
  }
  return ids;
}

const Values* NodeContext::known(TensorId id) const {
  static const Values kNone;
  if (element_count(draft.builder.shape(id)) == 0) {
    return &kNone;
  }
  const auto found = draft.known.find(id);
  return found == draft.known.end() ? nullptr : &found->second;
}

std::optional<IndexPattern> NodeContext::pattern(TensorId id, size_t rank) const {
  std::optional<IndexPattern> found;
  const Shape sizes = shape(id);
  if (const auto stated = draft.patterns.find(id); stated != draft.patterns.end()) {
    found = stated->second;
  } else if (const Values* all = known(id); all != nullptr && !all->empty()) {
    const double step = all->size() > 1 ? (*all)[1] - (*all)[0] : 0;
    const bool is_even = std::ranges::adjacent_find(
                             *all, [&](double a, double b) { return b != a + step; }) == all->end();
    if (is_even && (step == 0 || std::ranges::count(sizes, std::ssize(*all)) == 1)) {
      found.emplace(IndexPattern{.offset = all->front()});
      for (const int64_t size : sizes) {
        found->steps.push_back(size > 1 ? step : 0);
      }
    }
  }
  if (found) {
    found->steps.insert(found->steps.begin(), rank - sizes.size(), 0);
  }
  return found;
}

TensorId NodeContext::with_pattern(TensorId id, const std::optional<IndexPattern>& pattern) {
  if (pattern && element_count(shape(id)) > 1) {
    draft.patterns[id] = *pattern;
    draft.builder.tensor(id).mask = mask_of(*pattern, shape(id));
  }
  return id;
}

const Values& NodeContext::values(size_t input) const {
  const Values* found = known(in(input));
  if (found == nullptr) {
    refuse(
        "{} decides a shape, but depends on data or is not in the file; shapes must follow from "
        "the inputs' shapes",
        quote(node.inputs[input]));
  }
  return *found;
}

double NodeContext::scalar(size_t input) const {
  require(values(input).size() == 1, "input {} must be a single number", input + 1);
  return values(input)[0];
}

const Attribute* NodeContext::attribute(std::string_view name) const {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? nullptr : &found->second;
}

double NodeContext::real(std::string_view name, std::optional<double> fallback) const {
  const Attribute* found = attribute(name);
  if (found == nullptr && fallback) {
    return *fallback;
  }
  if (found == nullptr || found->numbers.size() != 1) {
    refuse("the attribute '{}' must be given, as one number", name);
  }
  return found->numbers[0];
}

int64_t NodeContext::integer(std::string_view name, std::optional<double> fallback) const {
  return to_integer(real(name, fallback));
}

std::string NodeContext::text(std::string_view name, const std::string& fallback) const {
  const Attribute* found = attribute(name);
  require(found == nullptr || found->texts.size() == 1, "the attribute '{}' must be a string",
          name);
  return found == nullptr ? fallback : found->texts[0];
}

Integers NodeContext::list(std::string_view name, size_t input) const {
  const Attribute* found = attribute(name);
  if (found == nullptr && !has(input)) {
    return {};
  }
  const Values& numbers = found != nullptr ? found->numbers : values(input);
  Integers integers(numbers.size());
  std::ranges::transform(numbers, integers.begin(), to_integer);
  return integers;
}

int NodeContext::axis(std::optional<double> fallback) const {
  return resolve_axis(integer("axis", fallback), in_shape(0));
}

std::string NodeContext::name(std::string_view step) {
  return draft.unique_name(std::exchange(is_named, true) ? fmt::format("{}/{}", layer, step)
                                                         : layer);
}

TensorId NodeContext::constant(Shape shape, DataType type, std::optional<Values> values) {
  return draft.add({layer + "/constant", std::move(shape), type, TensorKind::Constant},
                   std::move(values));
}

TensorId NodeContext::map(Opcode what, Ids operands, std::optional<int64_t> axis) {
  return draft.builder.elementwise(name(what), what, std::move(operands), axis);
}

Ids NodeContext::apply(std::string_view type, Ids operands,
                       const std::map<std::string, double>& numbers) {
  const Rule* rule = find_rule(type);
  Node other{node.name,
             std::string(type),
             std::vector<std::string>(operands.size()),
             {layer},
             node.attributes};
  for (const auto& [key, number] : numbers) {
    other.attributes[key] = {.numbers = {number}};
  }
  NodeContext context{draft, other, layer, std::move(operands), rule->opcode, is_named};
  Ids outputs = rule->lower(context);
  is_named = context.is_named;
  return outputs;
}

TensorId NodeContext::scale(TensorId x) { return map(Opcode::Mul, {x, constant({}, type(x))}); }

TensorId NodeContext::emit(Opcode what, Ids operands, const Shape& shape, std::vector<int> axes) {
  if (element_count(shape) == 0) {
    return constant(shape, type(operands[0]));
  }
  return draft.builder.add(
      {name(what), what, axis_attributes(what, std::move(axes)), std::move(operands)}, shape);
}

TensorId NodeContext::reshape(TensorId x, const Shape& target) {
  const Shape out = reshaped(shape(x), target);
  if (out == shape(x)) {
    return x;
  }
  const TensorId result = emit(Opcode::Reshape, {x}, out);
  if (const Values* source = known(x); source != nullptr && draft.may_know(out)) {
    draft.known[result] = *source;
  }
  return with_pattern(result, reshaped_pattern(pattern(x, shape(x).size()), shape(x), out));
}

TensorId NodeContext::broadcast(TensorId x, const Shape& target) {
  const Shape out = broadcast_shape(shape(x), target);
  if (out == shape(x)) {
    return x;
  }
  return with_pattern(copy_values(emit(Opcode::Broadcast, {x}, out), x, std::identity{}),
                      pattern(x, out.size()));
}

TensorId NodeContext::transpose(TensorId x, const Integers& order) {
  const std::vector<int> axes = resolve_axes(order, shape(x));
  if (axes.size() == shape(x).size() && std::ranges::is_sorted(axes)) {
    return x;
  }
  return copy_values(draft.builder.transpose(name("transpose"), x, order), x,
                     [&](const Integers& index) {
                       Integers source(index.size());
                       for (size_t dim = 0; dim < index.size(); ++dim) {
                         source[axes[dim]] = index[dim];
                       }
                       return source;
                     });
}

TensorId NodeContext::concat(Ids parts, int64_t axis) {
  const auto is_empty = [&](TensorId id) { return element_count(shape(id)) == 0; };
  if (!std::ranges::all_of(parts, is_empty)) {
    std::erase_if(parts, is_empty);
  }
  if (parts.size() == 1) {
    return parts[0];
  }
  // A kernel holds a piece of each of its inputs in VMEM, so the steps of a very long loop are
  // joined in groups first.
  constexpr int64_t kMaxParts = 4096;
  constexpr int64_t kGroupParts = 512;
  if (std::ssize(parts) > kMaxParts) {
    Ids groups;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto end = std::ranges::next(first, kGroupParts, parts.end());
      groups.push_back(concat({first, end}, axis));
      first = end;
    }
    parts = std::move(groups);
  }
  const TensorId out = draft.builder.concat(name("concat"), parts, axis);
  if (std::ranges::all_of(parts, [&](TensorId id) { return known(id) != nullptr; }) &&
      draft.may_know(shape(out))) {
    Values& joined = draft.known[out];
    const int64_t rows = span_size(shape(out), 0, resolve_axis(axis, shape(out)));
    for (int64_t row = 0; row < rows; ++row) {
      for (const TensorId id : parts) {
        const Values& part = *known(id);
        const int64_t length = std::ssize(part) / rows;
        joined.insert(joined.end(), part.begin() + row * length, part.begin() + (row + 1) * length);
      }
    }
  }
  return out;
}

TensorId NodeContext::stack(Ids parts, int64_t axis) {
  for (TensorId& part : parts) {
    Shape taller = shape(part);
    taller.insert(taller.begin() + resolve_axis(axis, Shape(taller.size() + 1, 1)), 1);
    part = reshape(part, taller);
  }
  return concat(std::move(parts), axis);
}

Ids NodeContext::split(TensorId x, int axis, const Integers& sizes) {
  const int64_t whole = shape(x)[axis];
  require(std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; }) &&
              std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, checked_add) == whole,
          "cannot split {} into {}; make the sizes add up", whole, fmt::join(sizes, " + "));
  Ids parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(copy_values(part(x, axis, size), x, [&](Integers index) {
      index[axis] += start;
      return index;
    }));
    start += size;
  }
  return parts;
}

TensorId NodeContext::part(TensorId x, int axis, int64_t size) {
  Shape out = shape(x);
  if (std::exchange(out[axis], size) == size) {
    return x;
  }
  return size == 0 ? constant(out, type(x)) : draft.builder.slice(name("slice"), x, out);
}

TensorId NodeContext::retype(TensorId id, DataType type) {
  draft.builder.tensor(id).type = type;
  return id;
}

TensorId NodeContext::fixed(TensorId id) {
  if (Tensor& tensor = draft.builder.tensor(id); tensor.kind == TensorKind::Parameter) {
    tensor.kind = TensorKind::Constant;
  }
  return id;
}

TensorId NodeContext::learned(TensorId id) {
  if (draft.stored.contains(id) && !shape(id).empty()) {
    draft.builder.tensor(id).kind = TensorKind::Parameter;
  }
  return id;
}

TensorId NodeContext::features_first(TensorId x) {
  Integers order(std::max<size_t>(shape(x).size(), 2));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return transpose(x, order);
}

TensorId NodeContext::features_last(TensorId x) {
  Integers order(std::max<size_t>(shape(x).size(), 2));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return transpose(x, order);
}

TensorId NodeContext::copy_values(TensorId result, TensorId source,
                                  const std::function<Integers(Integers)>& locate) {
  const Values* from = known(source);
  if (from != nullptr && !from->empty() && draft.may_know(shape(result))) {
    const Shape whole = shape(source);
    Values picked;
    for_each_index(shape(result), [&](const Integers& index) {
      picked.push_back((*from)[offset_of(whole, locate(index))]);
    });
    draft.known[result] = std::move(picked);
  }
  return result;
}

}  // namespace tpusim::onnx
