// A function that is written out is known by the opcodes of its cone, and not by their order or by
// its constants, since every framework arranges those differently.
#include <algorithm>
#include <map>
#include <numeric>

#include "sim/graph/recognition/cone.h"
#include "sim/graph/recognition/gradient_writer.h"
#include "sim/graph/recognition/recognition.h"
#include "sim/graph/recognition/rewrite.h"
#include "sim/graph/recognition/stored_statistics.h"

namespace tpusim {
namespace {

using enum Opcode;

/// What becomes of a function whose inner tensors a backward pass reads.
enum class WhenRead : uint8_t {
  /// The function is replaced if its gradient is found too.
  WithGradient,
  /// The inner tensors stay alive, and the result still costs less.
  Replaced,
  /// Compiled steps write the function out too.
  Kept,
};

/// How the cone's operators lead from its root to its result.
enum class Paths : uint8_t { Several, One };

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
  WhenRead when_read = WhenRead::WithGradient;
  Paths paths = Paths::Several;
  /// The number of stored vectors, among them a variance, that the side inputs must come from.
  std::optional<size_t> stored_vectors;

  [[nodiscard]] OpcodeSet allowed() const {
    return std::accumulate(needs.begin(), needs.end(), ends | may_have | OpcodeSet{Convert},
                           std::bit_or());
  }
};

/// HLO has no complementary error function, and writes one as polynomials for three ranges. It is
/// found first, since GELU is made of it.
std::vector<Function> expanded_functions() {
  return {{Erf,
           {Select},
           {{Abs}, {Compare}, {Exp}, {Div}, {Add}, {Mul}, {Sub}},
           {Neg, Square},
           {},
           0,
           WhenRead::Replaced}};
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
      {BatchNorm, {Add}, {{Mul, Div}}, {Sub}, {}, 4, WhenRead::WithGradient, Paths::One, 4},
      {LogSoftmax, {Sub}, {{ReduceMax}, {Exp}, {ReduceSum}, {Log}}, {Max, Reshape}, {2, 2}},
      {Softmax, {Div, Mul}, {{ReduceMax}, {Exp}, {ReduceSum}}, {Sub, Max, Reciprocal, Reshape}, {2, 2}},
      {Rotary, {Add, Concat}, {{Slice}, {Concat}, {Mul}, {Neg, Sub}}, {}, {}, 4},
      {Mish, {Mul}, {{Softplus}, {Tanh}}},
      {Gelu, {Mul}, {{Erf, Tanh}}, polynomial},
      {Silu, {Mul}, {{Sigmoid}}, {}, {}, 0, WhenRead::Kept},
      {Silu, {Mul, Div}, {{Exp}, {Add}, {Neg}}, {Reciprocal}, {}, 0, WhenRead::Kept},
      {HardSwish, {Mul, Div}, {{HardSigmoid, Relu6, Clip}}, {Add}},
      {Sigmoid, {Div, Reciprocal}, {{Exp}, {Add}, {Neg}}, {}, {}, 0, WhenRead::Replaced, Paths::One},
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
    std::optional<Cone> cone = cones_.find(last, function.allowed(), [&](const Cone& found) {
      return std::ranges::all_of(
                 function.needs,
                 [&](const OpcodeSet& some) { return found.opcodes.has_any(some); }) &&
             found.reductions.size() >= function.reductions.first &&
             found.reductions.size() <= function.reductions.second &&
             found.sides.size() <= function.most_sides &&
             branches(found) == (function.paths == Paths::Several) &&
             (!function.stored_vectors ||
              stored_vectors(graph_, cones_, found).size() == function.stored_vectors);
    });
    if (!cone) {
      return;
    }
    std::optional<GradientSite> gradient;
    if (!cones_.is_closed(*cone) && function.when_read != WhenRead::Replaced) {
      gradient = is_step_ && function.when_read == WhenRead::WithGradient
                     ? find_gradient(graph_, cones_, *cone)
                     : std::nullopt;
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
      GradientWriter(graph_, rewrite_).replace_gradient(whole, *cone, *gradient);
    }
  }

  /// Whether the cone's statistics are those of a batch norm in training.
  [[nodiscard]] bool is_over_batch(const Cone& cone) const {
    return cone.reductions.size() >= 2 && cone.opcodes.has_any({Rsqrt, Sqrt}) &&
           std::ranges::count(cone.reductions[0]->axes(), 0) > 0 &&
           cone.reductions[0]->axes().size() + 1 == graph_.tensor(cone.root).shape.size();
  }

  /// Adds the function's axes and its other inputs. Returns false if they do not suit it.
  bool complete(Operator& whole, const Cone& cone) {
    if (whole.opcode == BatchNorm) {
      return complete_batch_norm(graph_, cones_, cone, whole);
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
    GradientWriter writer(graph_, rewrite_);
    whole.inputs.push_back(writer.add_sums(whole, Moments, {cone.root}, cone));
    for (const Operator* reduction : cone.reductions) {
      writer.take_sum(static_cast<size_t>(reduction - graph_.operators.data()),
                      whole.inputs.back());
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
          graph_.add_tensor({table.name, table.shape, table.type, TensorKind::Constant});
      // An exporter may have stored the angles among the weights.
      for (const TensorId source :
           is_step_ ? std::vector<TensorId>() : stored_sources(graph_, cones_, id)) {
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
