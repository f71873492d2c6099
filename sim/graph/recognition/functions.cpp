// A function that is written out is known by the opcodes of its cone, and not by their order or by
// its constants, since every framework arranges those differently.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "sim/graph/recognition/cone.h"
#include "sim/graph/recognition/gradient_site.h"
#include "sim/graph/recognition/recognition.h"
#include "sim/graph/recognition/rewrite.h"
#include "sim/graph/shapes.h"

namespace tpusim {
namespace {

using enum Opcode;

struct Function {
  Opcode opcode;
  /// The opcodes that the last operator may have.
  OpcodeSet ends;
  /// The cone has some opcode of each of these sets, and otherwise only those of `may_have`.
  std::vector<OpcodeSet> needs;
  OpcodeSet may_have;
  /// The fewest and the most reductions. A variance may compute the mean again.
  std::pair<size_t, size_t> reductions;
  size_t most_sides = 0;

  [[nodiscard]] OpcodeSet allowed() const {
    return std::accumulate(needs.begin(), needs.end(), ends | may_have | OpcodeSet{Convert},
                           std::bit_or());
  }
};

/// HLO has no complementary error function, and writes one as polynomials for three ranges. It is
/// found first, since GELU is made of it.
std::vector<Function> expanded_functions() {
  return {{Erf, {Select}, {{Abs}, {Compare}, {Exp}, {Div}, {Add}, {Mul}, {Sub}}, {Neg, Square}}};
}

/// A function stands before any that is a part of it.
std::vector<Function> known_functions() {
  const OpcodeSet means{ReduceSum, ReduceMean};
  const OpcodeSet roots{Rsqrt, Sqrt};
  const OpcodeSet of_norms{Add, Sub, Mul,  Div,    Neg,        Square,
                           Pow, Max, Relu, Select, Reciprocal, Reshape};
  const OpcodeSet polynomial{Add, Sub, Mul, Div, Neg, Square, Cube, Pow};
  // clang-format off
  return {
      {LayerNorm, {Add, Mul, Div}, {means, roots}, of_norms, {2, 3}, 2},
      {RmsNorm, {Mul, Div}, {means, roots}, of_norms, {1, 1}, 1},
      {BatchNorm, {Add}, {{Mul, Div}}, {Sub}, {}, 4},
      {LogSoftmax, {Sub}, {{ReduceMax}, {Exp}, {ReduceSum}, {Log}}, {Max, Reshape}, {2, 2}},
      {Softmax, {Div, Mul}, {{ReduceMax}, {Exp}, {ReduceSum}}, {Sub, Max, Reciprocal, Reshape}, {2, 2}},
      {Rotary, {Add, Concat}, {{Slice}, {Concat}, {Mul}, {Neg, Sub}}, {}, {}, 4},
      {Mish, {Mul}, {{Softplus}, {Tanh}}},
      {Gelu, {Mul}, {{Erf, Tanh}}, polynomial},
      {Silu, {Mul}, {{Sigmoid}}},
      {Silu, {Mul, Div}, {{Exp}, {Add}, {Neg}}, {Reciprocal}},
      {HardSwish, {Mul, Div}, {{HardSigmoid, Relu6, Clip}}, {Add}},
      {Sigmoid, {Div, Reciprocal}, {{Exp}, {Add}, {Neg}}},
  };
  // clang-format on
}

class FunctionRecogniser {
 public:
  explicit FunctionRecogniser(Graph& graph)
      : graph_(graph),
        cones_(graph),
        rewrite_(graph),
        is_step_(graph.is_training_step()),
        is_taken_(graph.operators.size()) {}

  void run(const std::vector<Function>& functions) {
    // From the back, so that a norm is found together with its scale and its shift.
    for (size_t last = graph_.operators.size(); last-- > 0;) {
      const Operator& op = graph_.operators[last];
      for (auto function = functions.begin();
           !is_taken_[last] && function != functions.end() && cones_.is_data(op.result());
           ++function) {
        if (function->ends.has(op.opcode)) {
          try_function(*function, last);
        }
      }
    }
    rewrite_.apply();
  }

 private:
  [[nodiscard]] int64_t elements(TensorId id) const {
    return element_count(graph_.tensor(id).shape);
  }
  [[nodiscard]] const Operator* producer(TensorId id) const {
    const std::optional<size_t> index = cones_.users().producer(id);
    return index ? &graph_.operators[*index] : nullptr;
  }

  /// Whether more than one path leads from the root to the result, as in x times a gate of x.
  [[nodiscard]] bool branches(const Cone& cone) const {
    return std::ranges::count_if(cone.ops, [&](size_t index) {
             return std::ranges::count(graph_.operators[index].inputs, cone.root) > 0;
           }) > 1;
  }

  void try_function(const Function& function, size_t last) {
    const bool is_chain = function.opcode == Sigmoid || function.opcode == BatchNorm;
    std::optional<Cone> cone = cones_.find(last, function.allowed(), [&](const Cone& found) {
      return std::ranges::all_of(
                 function.needs,
                 [&](const OpcodeSet& some) { return found.opcodes.has_any(some); }) &&
             found.reductions.size() >= function.reductions.first &&
             found.reductions.size() <= function.reductions.second &&
             found.sides.size() <= function.most_sides && branches(found) != is_chain &&
             (function.opcode != BatchNorm || stored_vectors(found).size() == 4);
    });
    if (!cone) {
      return;
    }
    std::optional<GradientSite> gradient;
    // A backward pass that reads the exponential in a sigmoid or in erfc keeps it alive, and still
    // gains the rest. Compiled steps keep SiLU as x times a sigmoid too.
    if (!cones_.is_closed(*cone) && function.opcode != Sigmoid && function.opcode != Erf) {
      gradient =
          is_step_ && function.opcode != Silu ? find_gradient(graph_, cones_, *cone) : std::nullopt;
      if (!gradient && !(is_step_ && is_over_batch(*cone))) {
        return;
      }
    }
    Operator whole = graph_.operators[last];
    whole.opcode = function.opcode;
    whole.attributes = ElementwiseAttrs{};
    whole.inputs = {cone->root};
    if (!complete(whole, *cone)) {
      return;
    }
    for (const size_t index : cone->ops) {
      is_taken_[index] = true;
    }
    take_conversions(last, whole, *cone);
    rewrite_.replace(last, whole.opcode, whole.attributes, whole.inputs).name = whole.name;
    if (gradient) {
      replace_gradient(whole, *cone, *gradient);
    }
  }

  /// Whether the cone's statistics are those of a batch norm in training.
  [[nodiscard]] bool is_over_batch(const Cone& cone) const {
    return cone.reductions.size() >= 2 && cone.opcodes.has_any({Rsqrt, Sqrt}) &&
           std::ranges::count(cone.reductions[0]->axes(), 0) > 0 &&
           cone.reductions[0]->axes().size() + 1 == graph_.tensor(cone.root).shape.size();
  }

  /// The two sums of a batch norm, or of its gradient, for each feature.
  TensorId add_sums(Operator op, Opcode opcode, std::vector<TensorId> inputs, const Cone& cone) {
    const Operator& reduction = *cone.reductions[0];
    op.name += opcode == Moments ? "/moments" : "/sums";
    op.opcode = opcode;
    op.attributes = reduction.attributes;
    op.inputs = std::move(inputs);
    return rewrite_.add(std::move(op), {2, elements(reduction.result())}, DataType::Float32);
  }

  /// Makes operator `index` give one of the two sums.
  void take_sum(size_t index, TensorId sums) {
    Operator slice = graph_.operators[index];
    slice.opcode = Slice;
    slice.attributes = MovementAttrs{{0}};
    slice.inputs = {sums};
    slice.phase = Phase::Update;
    const Tensor result = graph_.tensor(slice.result());
    rewrite_.replace(
        index, Reshape, MovementAttrs{},
        {rewrite_.add(std::move(slice), {1, element_count(result.shape)}, result.type)});
  }

  /// Writes the gradient as the compiler does for a step of its own.
  void replace_gradient(const Operator& whole, const Cone& cone, const GradientSite& site) {
    const Operator& last = graph_.operators[site.of_root];
    std::vector<TensorId> inputs = whole.inputs;
    Attributes attributes = whole.attributes;
    if (info(whole.opcode).gradient_reads == GradientReads::Result) {
      inputs = {whole.result()};
    }
    if (!site.order.empty()) {
      inputs[0] =
          rewrite_.add({last.name + "/transpose",
                        Transpose,
                        MovementAttrs{site.order},
                        {inputs[0]},
                        {},
                        last.phase},
                       Shape(graph_.tensor(site.from_result).shape), graph_.tensor(inputs[0]).type);
      for (size_t at = 0; at < whole.axes().size(); ++at) {
        std::get<NormalizationAttrs>(attributes).axes[at] =
            static_cast<int>(std::ranges::find(site.order, whole.axes()[at]) - site.order.begin());
      }
    }
    const std::vector<TensorId> factors{site.from_result, inputs[0]};
    inputs.insert(inputs.begin(), site.from_result);
    if (whole.opcode == BatchNorm) {
      inputs.push_back(add_sums(last, ReduceDot, factors, cone));
    }
    for (const size_t index : site.of_sides) {
      if (whole.opcode == BatchNorm) {
        take_sum(index, inputs.back());
      } else if (graph_.operators[index].inputs[0] != site.from_result) {
        std::vector<int> others(graph_.tensor(cone.root).shape.size());
        std::iota(others.begin(), others.end(), 0);
        std::erase_if(others, [&](int axis) { return std::ranges::count(whole.axes(), axis) > 0; });
        rewrite_.replace(index, ReduceDot, ReductionAttrs{others}, factors);
      }
    }
    rewrite_.replace(site.of_root, whole.opcode, std::move(attributes), std::move(inputs))
        .is_gradient = true;
    // Only the running averages still read a batch norm's statistics.
    for (const size_t index : whole.opcode == BatchNorm ? cone.ops : std::vector<size_t>()) {
      if (elements(graph_.operators[index].result()) < elements(cone.root)) {
        rewrite_.postpone(index);
      }
    }
    for (const auto& [index, sum] : site.additions) {
      rewrite_.bypass(index, sum);
    }
  }

  /// Adds the function's axes and its other inputs. Returns false if they do not suit it.
  bool complete(Operator& whole, const Cone& cone) {
    if (whole.opcode == BatchNorm) {
      return complete_batch_norm(whole, cone);
    }
    if (whole.opcode == Rotary) {
      if (cone.sides.size() < 2) {
        return false;
      }
      whole.inputs.insert(whole.inputs.end(), {stored(cone.sides[1]), stored(cone.sides[0])});
    }
    if (cone.reductions.empty()) {
      return true;
    }
    const Shape& shape = graph_.tensor(cone.root).shape;
    const std::vector<int> axes = cone.reductions[0]->as<ReductionAttrs>().axes;
    const auto reduces_root = [&](const Operator* op) {
      return graph_.tensor(op->inputs[0]).shape == shape && std::ranges::equal(op->axes(), axes);
    };
    const auto spans_axes = [&](TensorId id) {
      return !cones_.is_data(id) && elements(cone.root) % elements(id) == 0;
    };
    if (!std::ranges::all_of(cone.reductions, reduces_root) ||
        !std::ranges::all_of(cone.sides, spans_axes) || (is_over_batch(cone) && !is_step_)) {
      return false;
    }
    whole.inputs.insert(whole.inputs.end(), cone.sides.rbegin(), cone.sides.rend());
    if (!is_over_batch(cone)) {
      whole.attributes = NormalizationAttrs{axes};
      return true;
    }
    whole.opcode = BatchNorm;
    whole.inputs.push_back(add_sums(whole, Moments, {cone.root}, cone));
    for (const Operator* reduction : cone.reductions) {
      take_sum(static_cast<size_t>(reduction - graph_.operators.data()), whole.inputs.back());
    }
    return true;
  }

  /// Adds the stored tensors that `id` is computed from. A batch norm's variance is the one under a
  /// root, and goes first.
  void add_sources(TensorId id, bool is_under_root, int depth, std::vector<TensorId>& found,
                   bool& has_root) const {
    constexpr int kDeepest = 8;
    const Operator* op = producer(id);
    if (op == nullptr && elements(id) > 1 && std::ranges::count(found, id) == 0) {
      found.insert(is_under_root ? found.begin() : found.end(), id);
      has_root |= is_under_root;
    }
    for (size_t at = 0; op != nullptr && depth < kDeepest && at < op->inputs.size(); ++at) {
      add_sources(op->inputs[at], is_under_root || op->opcode == Rsqrt || op->opcode == Sqrt,
                  depth + 1, found, has_root);
    }
  }

  /// The stored vectors behind a cone's side inputs, starting with the variance; none without one.
  [[nodiscard]] std::vector<TensorId> stored_vectors(const Cone& cone) const {
    std::vector<TensorId> found;
    bool has_root = false;
    for (const TensorId id : cone.sides) {
      add_sources(id, /*is_under_root=*/false, 0, found, has_root);
    }
    return has_root ? found : std::vector<TensorId>();
  }

  /// Whether the vector is subtracted, perhaps after it has been scaled, as only the mean is.
  [[nodiscard]] bool is_subtracted(TensorId id, int depth = 0) const {
    return depth < 4 && std::ranges::any_of(cones_.users().of(id), [&](size_t reader) {
             const Operator& op = graph_.operators[reader];
             return op.opcode == Sub || op.opcode == Neg
                        ? op.inputs.back() == id
                        : !cones_.is_data(op.result()) && is_subtracted(op.result(), depth + 1);
           });
  }

  bool complete_batch_norm(Operator& whole, const Cone& cone) {
    const Shape& shape = graph_.tensor(cone.root).shape;
    std::vector<TensorId> vectors = stored_vectors(cone);
    const auto suits = [&](TensorId id) {
      return shape.size() > 1 && elements(id) == shape[1] && !cones_.is_data(id);
    };
    // The scale may multiply the mean, and then seems subtracted too, but the walk met it later.
    const auto mean = std::find_if(vectors.begin() + 1, vectors.end(),
                                   [&](TensorId id) { return is_subtracted(id); });
    if (mean == vectors.end() || !std::ranges::all_of(vectors, suits)) {
      return false;
    }
    const std::array statistics{*mean, vectors[0]};
    std::erase_if(vectors, [&](TensorId id) { return std::ranges::count(statistics, id) > 0; });
    whole.inputs.insert(whole.inputs.end(), {vectors[1], vectors[0], statistics[0], statistics[1]});
    whole.attributes = NormalizationAttrs{batch_norm_axes(shape)};
    for (const TensorId id : statistics) {
      graph_.tensor(id).kind = TensorKind::Constant;
    }
    return true;
  }

  /// A table that no input changes is computed ahead, and stored with the model.
  TensorId stored(TensorId id) {
    if (cones_.is_data(id) || producer(id) == nullptr) {
      return id;
    }
    const auto [known, is_new] = tables_.try_emplace(id);
    if (is_new) {
      const Tensor& table = graph_.tensor(id);
      known->second =
          rewrite_.add_tensor({table.name, table.shape, table.type, TensorKind::Constant});
      // An exporter may have stored the angles among the weights.
      std::vector<TensorId> sources;
      bool has_root = false;
      add_sources(id, /*is_under_root=*/false, 0, sources, has_root);
      for (const TensorId source : is_step_ ? std::vector<TensorId>() : sources) {
        graph_.tensor(source).kind = TensorKind::Constant;
      }
    }
    return known->second;
  }

  /// Frameworks widen a function's input and narrow its result, which the one operator does in its
  /// registers.
  void take_conversions(size_t& last, Operator& whole, const Cone& cone) {
    const Users& users = cones_.users();
    const auto is_inside = [&](size_t reader) { return std::ranges::count(cone.ops, reader) > 0; };
    const auto bits = [&](TensorId id) { return element_bits(graph_.tensor(id).type); };
    if (const Operator* before = producer(cone.root);
        before != nullptr && before->opcode == Convert &&
        bits(before->inputs[0]) < bits(cone.root) &&
        is_floating(graph_.tensor(before->inputs[0]).type) &&
        std::ranges::all_of(users.of(cone.root), is_inside)) {
      whole.inputs[0] = before->inputs[0];
    }
    if (const std::span readers = users.of(whole.result());
        readers.size() == 1 && !is_taken_[readers[0]] && !graph_.tensor(whole.result()).is_output) {
      const Operator& after = graph_.operators[readers[0]];
      if (after.opcode == Convert && is_floating(graph_.tensor(after.result()).type) &&
          bits(after.result()) < bits(whole.result())) {
        whole.results = after.results;
        last = readers[0];
      }
    }
  }

  Graph& graph_;
  ConeFinder cones_;
  Rewrite rewrite_;
  bool is_step_;
  /// The operators that are part of a function that has been found.
  std::vector<bool> is_taken_;
  /// The stored form of each computed table.
  std::map<TensorId, TensorId> tables_;
};

/// The gradient of y = sigmoid(x) reads no inner tensor. It is written as g * (y * (1 - y)).
void recognise_sigmoid_gradients(Graph& graph) {
  const Users users(graph);
  Rewrite rewrite(graph);
  // The first operator with the opcode that reads the result of `op`.
  const auto reader = [&](std::optional<size_t> op, Opcode opcode) -> std::optional<size_t> {
    const std::span readers =
        op ? users.of(graph.operators[*op].result()) : std::span<const size_t>();
    const auto found = std::ranges::find(
        readers, opcode, [&](size_t index) { return graph.operators[index].opcode; });
    return found == readers.end() ? std::nullopt : std::optional(*found);
  };
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    const std::optional<size_t> slope =
        graph.operators[index].opcode == Sigmoid ? reader(reader(index, Sub), Mul) : std::nullopt;
    const std::optional<size_t> last = reader(slope, Mul);
    const TensorId y = graph.operators[index].result();
    if (slope && last && graph.operators[*last].phase == Phase::Backward &&
        std::ranges::count(graph.operators[*slope].inputs, y) == 1) {
      const std::vector<TensorId>& factors = graph.operators[*last].inputs;
      const TensorId gradient = factors[factors[0] == graph.operators[*slope].result() ? 1 : 0];
      rewrite.replace(*last, Sigmoid, ElementwiseAttrs{}, {gradient, y}).is_gradient = true;
    }
  }
  rewrite.apply();
}

}  // namespace

void recognise_functions(Graph& graph) {
  FunctionRecogniser(graph).run(expanded_functions());
  FunctionRecogniser(graph).run(known_functions());
  recognise_sigmoid_gradients(graph);
  // XLA multiplies by a constant's reciprocal, and the gradient of that product needs no dividend.
  for (Operator& op : graph.operators) {
    if (op.opcode == Div && graph.tensor(op.inputs[1]).kind == TensorKind::Constant &&
        element_count(graph.tensor(op.inputs[1]).shape) == 1 &&
        is_floating(graph.tensor(op.result()).type)) {
      op.opcode = Mul;
    }
  }
}

}  // namespace tpusim
