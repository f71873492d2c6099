// Shape inference for programs with symbolic sizes. Such a program computes its shapes itself, as
// short vectors of integers, so those are evaluated along the way:
//
//   %b = get_dimension_size %x, dim = 0           8
//   %s = concatenate (reshape %b), dense<[64]>    [8, 64]
//   %y = dynamic_reshape %x, %s                   becomes a reshape to 8x64
#include <array>
#include <cmath>

#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/xla/lowering.h"
#include "sim/workload/xla/sizes.h"
#include "sim/workload/xla/text/scanner.h"

namespace tpusim::xla {
namespace {

constexpr int64_t kMaxShapeElements = 64;
constexpr int64_t kMaxInferredInstructions = 2'000'000;

/// An instruction whose last operands stand for attributes of its static form.
struct DynamicForm {
  std::string_view name;
  std::string_view opcode;
  /// The attribute that each of those operands becomes.
  std::vector<Key> keys;
};

const DynamicForm* dynamic_form(const Instruction& op) {
  using enum Key;
  // Elements stands for the result's shape.
  static const std::vector<DynamicForm> kForms{
      {"dynamic_broadcast", "broadcast", {Elements}},
      {"dynamic_reshape", "reshape", {Elements}},
      {"dynamic_iota", "iota", {Elements}},
      {"dynamic_pad", "pad", {Other, Other, Other}},
      {"dynamic_gather", "gather", {SliceSizes}},
      {"dynamic_conv", "convolution", {Padding}},
      {"real_dynamic_slice", "slice", {Other, Other, Other}},
      {"stablehlo.dynamic_reduce_window",
       "reduce_window",
       {WindowSize, Stride, LhsDilation, RhsDilation, Padding}},
      {"stablehlo.dynamic_rng_bit_generator", "rng_bit_generator", {Elements}},
      {"stablehlo.dynamic_top_k", "topk", {SliceSizes}},
      {"shape_assertion", "tuple", {}},
  };
  const auto found = std::ranges::find(kForms, op.operation(), &DynamicForm::name);
  return found == kForms.end() ? nullptr : &*found;
}

int64_t entry_of(const Shape& list, int64_t index) {
  require(index >= 0 && index < std::ssize(list), "its attributes do not fit its operands' axes");
  return list[index];
}

/// The sizes of the axes that are in neither list.
Shape sizes_except(const Shape& shape, const Shape& first, const Shape& second = {}) {
  Shape kept;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(first, axis) + std::ranges::count(second, axis) == 0) {
      kept.push_back(shape[axis]);
    }
  }
  return kept;
}

Shape sizes_at(const Shape& shape, const Shape& axes) {
  Shape sizes;
  for (const int64_t axis : axes) {
    sizes.push_back(entry_of(shape, axis));
  }
  return sizes;
}

Shape dot_shape(const Instruction& op, const Shape& lhs, const Shape& rhs) {
  Shape shape = sizes_at(lhs, op.list(Key::LhsBatch));
  Shape not_free = op.list(Key::RhsGroup);
  std::ranges::copy(op.list(Key::RhsBatch), std::back_inserter(not_free));
  for (const Shape& free : {sizes_except(lhs, op.list(Key::LhsBatch), op.list(Key::LhsContracting)),
                            sizes_except(rhs, not_free, op.list(Key::RhsContracting))}) {
    shape.insert(shape.end(), free.begin(), free.end());
  }
  return shape;
}

/// The labels are like "b01f_01io->b01f".
Shape convolved_shape(const Instruction& op, const Shape& lhs, const Shape& rhs) {
  const size_t rank = lhs.size();
  require(rank >= 2 && op.word.size() == 3 * rank + 3, "the labels {} must name each axis",
          quote(op.word));
  const auto size = [&](const Shape& shape, size_t start, char label) {
    return entry_of(shape, static_cast<int64_t>(op.word.substr(start, rank).find(label)));
  };
  std::vector<Window> windows = read_windows(op, rank - 2);
  Shape shape;
  for (const char label : op.word.substr(2 * rank + 3)) {
    if (const auto axis = static_cast<size_t>(label - '0'); axis < windows.size()) {
      windows[axis].size = size(rhs, rank + 1, label);
      shape.push_back(window_positions(size(lhs, 0, label), windows[axis]));
    } else {
      shape.push_back(label == 'f'
                          ? size(rhs, rank + 1, 'o')
                          : size(lhs, 0, 'b') /
                                std::max<int64_t>(1, element_count(op.list(Key::BatchGroups))));
    }
  }
  return shape;
}

Shape gather_shape(const Instruction& op, const Shape& indices) {
  const Shape vector_axis = op.list(Key::IndexVector);
  Shape shape = sizes_except(indices, vector_axis.empty() ? Shape{0} : vector_axis);
  const Shape window = sizes_except(op.list(Key::SliceSizes), op.list(Key::CollapsedDimensions),
                                    op.list(Key::OperandBatch));
  for (int64_t i = 0; const int64_t axis : op.list(Key::OffsetDimensions)) {
    shape.insert(shape.begin() + std::clamp<int64_t>(axis, 0, std::ssize(shape)),
                 entry_of(window, i++));
  }
  return shape;
}

/// The shape of an instruction that changes the size of each axis of its operand separately. The
/// numbers of a pad or a slice are three lists, each with an entry for every axis.
Shape resized_shape(const Instruction& op, Shape shape) {
  const Shape numbers = op.list(Key::Other);
  const auto rank = std::ssize(shape);
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t& size = shape[axis];
    const auto number = [&](int list) { return entry_of(numbers, list * rank + axis); };
    if (op.opcode == "reduce_window") {
      size = window_positions(size, read_windows(op, shape.size())[axis]);
    } else if (op.opcode == "pad") {
      size = checked_add(checked_add(size, checked_mul(std::max<int64_t>(size - 1, 0), number(2))),
                         checked_add(number(0), number(1)));
    } else {
      size = ceil_div(std::max<int64_t>(0, checked_add(number(1), checked_mul(number(0), -1))),
                      std::max<int64_t>(1, number(2)));
    }
  }
  return shape;
}

class ShapeInference {
 public:
  explicit ShapeInference(Module& module)
      : module_(module), elements_(module.types.size()), sources_(module.types.size()) {}

  void walk(Computation& body, int depth) {
    require(depth <= kMaxNesting, "calls and loops are nested more than {} deep", kMaxNesting);
    for (Instruction& op : body.instructions) {
      try {
        located([&] { return op.opcode; }, [&] { step(op, depth); });
      } catch (const InputError& error) {
        throw TextError{op.offset, error.what()};
      }
    }
  }

 private:
  [[nodiscard]] const Shape& shape(const Instruction& op, size_t operand) const {
    require(operand < op.operands.size(), "it needs {} operands, and has {}", operand + 1,
            op.operands.size());
    return module_.types[op.operands[operand]].shape;
  }

  /// Fills in the array's symbolic sizes.
  void refine(ArrayId id, const Shape& found) {
    Shape& own = module_.types[id].shape;
    require(std::ranges::equal(
                own, found,
                [](int64_t a, int64_t b) { return b >= 0 && (a == b || a == kSymbolicSize); }),
            "its operands give {}, which does not fit its type", format_shape(found));
    own = found;
  }

  void bind(ArrayId id, ArrayId source) {
    refine(id, module_.types[source].shape);
    elements_[id] = elements_[source];
  }

  void step(Instruction& op, int depth) {
    require(++steps_ <= kMaxInferredInstructions,
            "with its calls written out, the program has more than {} instructions",
            kMaxInferredInstructions);
    if (op.opcode == "call" || op.opcode == "while" || op.opcode == "conditional" ||
        op.opcode == "fusion") {
      enter(op, depth);
      return;
    }
    make_static(op);
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (is_symbolic(module_.types[op.results[i]].shape)) {
        refine(op.results[i], result_shape(op, i));
      }
      sources_[op.results[i]] = &op;
    }
    if (op.results.size() == 1) {
      elements_[op.results[0]] = evaluate_elements(op);
    }
  }

  void enter(const Instruction& op, int depth) {
    const bool is_branch = op.opcode == "conditional";
    size_t next = is_branch ? 1 : 0;
    for (const size_t region : op.regions) {
      Computation& body = module_.computations[region];
      const ArrayIds& returned = module_.computations[op.regions.back()].results;
      for (size_t i = 0; i < body.parameters.size() && next + i < op.operands.size(); ++i) {
        const ArrayId id = body.parameters[i].array;
        bind(id, op.operands[next + i]);
        // Only what a loop passes on unchanged is the same in every iteration.
        if (op.opcode == "while" && (i >= returned.size() || returned[i] != id)) {
          elements_[id].reset();
        }
      }
      next += is_branch ? body.parameters.size() : 0;
      walk(body, depth + 1);
      for (size_t i = 0;
           region == op.regions.back() && i < std::min(op.results.size(), returned.size()); ++i) {
        bind(op.results[i], returned[i]);
        if (is_branch) {
          elements_[op.results[i]].reset();
        }
      }
    }
  }

  [[nodiscard]] Shape known(ArrayId id) const {
    require(elements_[id].has_value(),
            "a shape depends on the data; lower the program with shapes that follow from those of "
            "its arguments");
    return elements_[id].value_or(Shape());
  }

  void make_static(Instruction& op) {
    if (const size_t count = op.list(Key::ShapeOperands).size();
        count > 0 && count == op.results.size() && count <= op.operands.size()) {
      for (size_t i = count; i-- > 0; op.operands.pop_back()) {
        refine(op.results[i], known(op.operands.back()));
      }
      op.numbers.erase(Key::ShapeOperands);
    }
    if (op.opcode == "get_dimension_size") {
      op.literal = real(entry_of(shape(op, 0), entry_of(op.list(Key::Dimensions), 0)));
      op.opcode = "constant";
      op.operands.clear();
    }
    const DynamicForm* form = dynamic_form(op);
    if (form == nullptr) {
      return;
    }
    require(op.operands.size() >= std::max<size_t>(form->keys.size(), 1),
            "it has too few operands");
    if (form->keys.empty()) {
      require(elements_[op.operands[0]] != Shape{0},
              "the sizes do not fit the program; give others. Its message is: {}",
              op.config.substr(0, op.config.find(" Obtained")));
    } else if (form->opcode == "slice" && !elements_[op.operands.end()[-3]]) {
      make_dynamic_slice(op);
      return;
    }
    const ArrayIds taken(op.operands.end() - std::ssize(form->keys), op.operands.end());
    op.operands.resize(op.operands.size() - taken.size());
    op.numbers.erase(Key::Other);
    for (size_t i = 0; i < taken.size(); ++i) {
      const bool is_needed =
          form->keys[i] != Key::Elements ||
          (!op.results.empty() && is_symbolic(module_.types[op.results.back()].shape));
      std::ranges::copy(is_needed ? known(taken[i]) : Shape(),
                        std::back_inserter(op.numbers[form->keys[i]]));
    }
    op.word = op.opcode == "custom_call" ? "" : op.word;
    op.opcode = form->opcode;
  }

  /// JAX writes a dynamic slice of a symbolic size as a slice from `start` to `start + sizes`,
  /// where `start` is a clamped concatenation of the indices.
  void make_dynamic_slice(Instruction& op) {
    const Instruction* limit = sources_[op.operands.end()[-2]];
    const ArrayId start = op.operands.end()[-3];
    const bool adds = limit != nullptr && limit->opcode == "add" && limit->operands.size() == 2 &&
                      limit->operands[0] == start;
    if (!op.results.empty() && is_symbolic(module_.types[op.results[0]].shape)) {
      refine(op.results[0], known(adds ? limit->operands[1] : start));
    }
    const Instruction* source = sources_[start];
    if (source != nullptr && source->opcode == "clamp" && source->operands.size() == 3) {
      source = sources_[source->operands[1]];
    }
    const size_t rank = shape(op, 0).size();
    const ArrayIds indices =
        source != nullptr && source->opcode == "concatenate" && source->operands.size() == rank
            ? source->operands
            : ArrayIds(rank, start);
    op.operands.resize(1);
    op.operands.insert(op.operands.end(), indices.begin(), indices.end());
    op.opcode = "dynamic_slice";
  }

  [[nodiscard]] Shape result_shape(const Instruction& op, size_t result) const {
    const std::string& opcode = op.opcode;
    if (op.numbers.contains(Key::Elements) && result + 1 == op.results.size()) {
      return op.list(Key::Elements);
    }
    if (opcode == "dot" || opcode == "ragged_dot") {
      return dot_shape(op, shape(op, 0), shape(op, 1));
    }
    if (opcode == "convolution") {
      return convolved_shape(op, shape(op, 0), shape(op, 1));
    }
    if (opcode == "gather") {
      return gather_shape(op, shape(op, 1));
    }
    if (opcode == "reduce") {
      return sizes_except(shape(op, 0), op.list(Key::Dimensions));
    }
    if (opcode == "transpose") {
      return sizes_at(shape(op, 0), op.list(Key::Dimensions));
    }
    if (opcode == "pad" || opcode == "slice" || opcode == "reduce_window") {
      return resized_shape(op, shape(op, 0));
    }
    return carried_shape(op, result);
  }

  /// Any other result takes its symbolic sizes from an operand of its rank: the one in its own
  /// position, or else the first.
  [[nodiscard]] Shape carried_shape(const Instruction& op, size_t result) const {
    Shape own = module_.types[op.results[result]].shape;
    const auto unknown = std::ranges::find(own, kSymbolicSize);
    if (op.opcode == "reshape" && std::ranges::count(own, kSymbolicSize) == 1) {
      return reshaped(shape(op, 0), own);
    }
    if (op.opcode == "broadcast") {
      for (int64_t i = 0; const int64_t axis : op.list(Key::Dimensions)) {
        const int64_t size = entry_of(shape(op, 0), i++);
        if (entry_of(own, axis) == kSymbolicSize) {
          own[axis] = size;
        }
      }
    } else if (op.opcode == "topk" && op.numbers.contains(Key::SliceSizes)) {
      own.back() = entry_of(op.list(Key::SliceSizes), 0);
    }
    for (size_t i = 0; i < op.operands.size() && op.opcode != "broadcast" && op.opcode != "reshape";
         ++i) {
      const Shape& other = shape(op, (result + i) % op.operands.size());
      for (size_t axis = 0; axis < own.size() && other.size() == own.size(); ++axis) {
        const bool is_joined = op.opcode == "concatenate" &&
                               op.list(Key::Dimensions) == Shape{static_cast<int64_t>(axis)};
        own[axis] = own[axis] == kSymbolicSize ? other[axis]
                                               : (is_joined && is_open(op.results[result], axis)
                                                      ? checked_add(own[axis], other[axis])
                                                      : own[axis]);
      }
    }
    require(!is_symbolic(own),
            "the symbolic size of its axis {} does not follow from its operands; lower the program "
            "with that size fixed",
            unknown - own.begin());
    return own;
  }

  [[nodiscard]] bool is_open(ArrayId id, size_t axis) const {
    return module_.types[id].shape[axis] == kSymbolicSize;
  }

  /// The elements of the result, if it is a short array of integers that are known.
  [[nodiscard]] std::optional<Shape> evaluate_elements(const Instruction& op) const {
    const ArrayType& type = module_.types[op.results[0]];
    const int64_t count = element_count(type.shape);
    if (is_floating(type.element) || count > kMaxShapeElements ||
        std::ranges::any_of(op.operands, [&](ArrayId id) { return !elements_[id]; })) {
      return std::nullopt;
    }
    Shape all;
    for (const ArrayId id : op.operands) {
      std::ranges::copy(known(id), std::back_inserter(all));
    }
    if (op.opcode == "constant") {
      all = op.literal && std::abs(*op.literal) < 1e18 ? Shape(count, std::llround(*op.literal))
                                                       : op.list(Key::Elements);
    } else if (op.opcode == "broadcast" && all.size() == 1) {
      all.resize(count, Shape(all)[0]);
    } else if (op.opcode != "reshape" &&
               (op.opcode != "concatenate" || op.list(Key::Dimensions) != Shape{0})) {
      all = folded(op, type);
    }
    return std::ssize(all) == count ? std::optional(all) : std::nullopt;
  }

  /// Applies an elementwise instruction, and leaves out any element that cannot be evaluated.
  [[nodiscard]] Shape folded(const Instruction& op, const ArrayType& type) const {
    Shape all;
    for (int64_t i = 0; i < element_count(type.shape) && !op.operands.empty(); ++i) {
      std::vector<double> x;
      for (const ArrayId id : op.operands) {
        const Shape elements = known(id);
        x.push_back(elements.empty() ? 0 : real(elements[i % std::ssize(elements)]));
      }
      if (const std::optional<double> y = fold_integers(op, type.element, x);
          y && std::abs(*y) < 1e18) {
        all.push_back(std::llround(*y));
      }
    }
    return all;
  }

  Module& module_;
  /// The elements of each array that are known, and the instruction that makes each array.
  std::vector<std::optional<Shape>> elements_;
  std::vector<const Instruction*> sources_;
  int64_t steps_ = 0;
};

}  // namespace

void infer_shapes(Module& module) {
  const auto is_dynamic = [](const Instruction& op) {
    return op.opcode == "get_dimension_size" || dynamic_form(op) != nullptr;
  };
  if (module.find(is_dynamic) != nullptr ||
      std::ranges::any_of(module.types, is_symbolic, &ArrayType::shape)) {
    ShapeInference(module).walk(module.computations[module.entry.value_or(0)], 0);
  }
}

}  // namespace tpusim::xla
