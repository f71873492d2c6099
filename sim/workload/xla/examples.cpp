// A program does not say which of its arguments are examples and which are weights. Each kind of
// evidence gives a source points, and the source with the most is the main input. The main input's
// batch axis then leads to the other examples, such as labels.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/xla/argument_names.h"
#include "sim/workload/xla/roles.h"

namespace tpusim::xla {
namespace {

/// One kind of evidence about a source. Positive points say that the source holds examples, and
/// negative points that it holds weights.
struct Clue {
  double points;
  /// What a refusal says of the source, of two, that has more points of this kind.
  std::string_view reason;
};

/// A lead of fewer points than this does not overrule evidence for the other operand.
constexpr double kDecisiveLead = 2;
constexpr size_t kMostArgumentsListed = 8;

struct Candidate {
  TensorId id = -1;
  bool is_argument = false;
  bool is_donated = false;
  /// The role is given by the Python package or by --inputs, and is already the tensor's kind.
  bool is_declared = false;
  NameHint hint = NameHint::None;
  std::vector<Clue> clues;
  double points = 0;

  [[nodiscard]] bool is_named_as_state() const {
    return hint != NameHint::None && hint != NameHint::Examples;
  }
};

class ExampleFinder {
 public:
  ExampleFinder(Graph& graph, const Usage& usage, const std::vector<Argument>& arguments)
      : graph_(graph), usage_(usage), axes_(usage.axes()) {
    for (const auto& [id, use] : usage.sources()) {
      candidates_[id].id = id;
    }
    for (const auto& [id, is_donated, is_declared] : arguments) {
      Tensor& tensor = graph_.tensor(id);
      Candidate& one = candidates_[id];
      one.is_argument = true;
      one.is_donated = is_donated;
      one.is_declared = is_declared;
      one.hint = hint_of(tensor.name);
      if (tensor.shape.size() == 1 && is_floating(tensor.type)) {
        vector_axes_.insert(axes_.of(id, 0));
      }
    }
  }

  void run(const std::vector<std::string>& given) {
    declare(given);
    for (auto& [id, one] : candidates_) {
      weigh(one);
    }
    main_ = main_input();
    if (main_ != nullptr) {
      check_lead(*main_);
      find_batch(main_->id);
      graph_.example_inputs.push_back(graph_.tensor(main_->id).name);
    } else if (usage_.layers() > 0) {
      graph_.warnings.emplace_back(
          "no argument looks like examples, so the batch is taken to be 1; if some do hold "
          "examples, name them with --inputs");
    }
    for (const auto& [id, one] : candidates_) {
      if (one.is_argument && &one != main_) {
        classify(one);
      }
    }
    find_constant_weights();
  }

 private:
  void declare(const std::vector<std::string>& given) {
    std::set<std::string> unused(given.begin(), given.end());
    for (auto& [id, one] : candidates_) {
      Tensor& tensor = graph_.tensor(id);
      const std::string whole_name = tensor.name;
      tensor.name = without_role(whole_name);
      for (const std::string& name : given) {
        if (one.is_argument && (is_named_by(whole_name, name) || is_named_by(tensor.name, name))) {
          unused.erase(name);
          one.is_declared = true;
          tensor.kind = TensorKind::Input;
        }
      }
      examples_are_declared_ |= one.is_declared && tensor.kind == TensorKind::Input;
      weights_are_declared_ |= one.is_declared && tensor.kind == TensorKind::Parameter;
    }
    if (!unused.empty()) {
      refuse("--inputs: no argument is named {}; the arguments are {}", quote(*unused.begin()),
             list_arguments());
    }
  }

  /// The names of the function's parameters, without the paths within them.
  [[nodiscard]] std::string list_arguments() const {
    std::vector<std::string> names;
    for (const auto& [id, one] : candidates_) {
      const std::string& name = graph_.tensor(id).name;
      const std::string parameter = name.substr(0, name.find_first_of("[."));
      if (one.is_argument && (names.empty() || names.back() != parameter)) {
        names.push_back(parameter);
      }
    }
    if (names.size() > kMostArgumentsListed) {
      names.erase(names.begin() + kMostArgumentsListed / 2, names.end() - kMostArgumentsListed / 2);
      names.insert(names.begin() + kMostArgumentsListed / 2, "...");
    }
    return fmt::to_string(fmt::join(names, ", "));
  }

  /// The largest fraction of the layers that an axis of the source passes through. The batch is
  /// usually the first axis, so the others count half.
  [[nodiscard]] double reach(TensorId id) const {
    double most = 0;
    for (size_t axis = 0; axis < graph_.tensor(id).shape.size(); ++axis) {
      most = std::max(most, usage_.share(axes_.of(id, axis)) * (axis == 0 ? 1 : 0.5));
    }
    return most;
  }

  void weigh(Candidate& one) const {
    const SourceUse& use = usage_.of(one.id);
    const Shape& shape = graph_.tensor(one.id).shape;
    const bool is_summed_away = usage_.has_only_features(one.id) && shape[0] > 1;
    const bool has_bias = std::ranges::any_of(axes_.of(one.id), [&](AxisClass axis) {
      return !usage_.is_feature(axis) && vector_axes_.contains(axis);
    });
    const bool is_late = usage_.layers() > 0 && !use.enters_first_layer && !use.is_index;
    const auto when = [](bool holds, double points) { return holds ? points : 0; };
    one.clues = {
        {when(one.hint == NameHint::Examples, 4) + when(one.is_named_as_state(), -4),
         "by their names"},
        {when(use.is_index, 4) + when(use.is_table || use.is_filter, -3),
         "by what is a table or a filter"},
        {when(usage_.layers() > 1, 4 * reach(one.id)) + when(is_summed_away, -3),
         "by the axis that passes through the layers"},
        {when(is_late, -3), "by the order of the layers"},
        {when(usage_.has_gradient(one.id), -3), "by what has a gradient"},
        {when(one.is_donated, -2), "by what is donated"},
        {when(has_bias, -1), "by the bias"},
        {when(!one.is_argument, -3), "by what is constant"},
    };
    // Where nothing else decides, the examples are the left operand, as in x W.
    one.points = when(use.enters_first_layer, use.is_on_left ? 1 : 0.5);
    for (const Clue& clue : one.clues) {
      one.points += clue.points;
    }
  }

  [[nodiscard]] bool may_be_main(const Candidate& one) const {
    const Tensor& tensor = graph_.tensor(one.id);
    if (examples_are_declared_ || one.is_declared) {
      return one.is_declared && tensor.kind == TensorKind::Input;
    }
    const SourceUse& use = usage_.of(one.id);
    const bool is_first_operand = use.is_operand && use.enters_first_layer &&
                                  !usage_.has_gradient(one.id) && !one.is_named_as_state();
    if (tensor.shape.empty() || tensor.is_cache) {
      return false;
    }
    // A random key leads to the first layer too, but none of its axes does.
    const bool is_batch_of_one =
        is_floating(tensor.type) && tensor.shape.size() > 1 && tensor.shape[0] == 1;
    const bool has_evidence = use.is_operand || use.is_index || reach(one.id) > 0 ||
                              one.hint == NameHint::Examples || is_batch_of_one;
    return (one.points > 0 && has_evidence) || (is_first_operand && use.is_on_left);
  }

  [[nodiscard]] const Candidate* main_input() const {
    const auto rank = [&](const Candidate& one) {
      return std::pair(one.points, element_count(graph_.tensor(one.id).shape));
    };
    const Candidate* best = nullptr;
    for (const auto& [id, one] : candidates_) {
      if (may_be_main(one) && (best == nullptr || rank(one) > rank(*best))) {
        best = &one;
      }
    }
    return best;
  }

  /// Refuses the program if some evidence favours the other operand of the main input's first
  /// layer, and the rest does not outweigh it.
  void check_lead(const Candidate& main) const {
    const TensorId partner = usage_.of(main.id).partner;
    if (main.is_declared || partner < 0) {
      return;
    }
    const Candidate& rival = candidates_.at(partner);
    if (rival.is_declared || !rival.is_argument || !main.is_argument ||
        main.points - rival.points >= kDecisiveLead) {
      return;
    }
    const auto reason_for = [](const Candidate& one, const Candidate& other) {
      Clue best{0, ""};
      for (size_t i = 0; i < one.clues.size(); ++i) {
        const double lead = one.clues[i].points - other.clues[i].points;
        best = lead > best.points ? Clue{lead, one.clues[i].reason} : best;
      }
      return best.reason;
    };
    const std::string_view for_main = reason_for(main, rival);
    const std::string_view for_rival = reason_for(rival, main);
    const Tensor& first = graph_.tensor(main.id);
    const Tensor& second = graph_.tensor(rival.id);
    require(for_main.empty() || for_rival.empty(),
            "cannot tell which argument holds the examples: {} it is {} ({}), but {} it is {} "
            "({}); name all that hold examples, as in --inputs \"{}\" or --inputs \"{}\"",
            for_main, first.name, format_shape(first.shape), for_rival, second.name,
            format_shape(second.shape), first.name, second.name);
  }

  /// The batch is the first axis, unless another passes through far more layers, as in W x with an
  /// example in each column, or in a loop over the first axis.
  void find_batch(TensorId id) {
    const Tensor& tensor = graph_.tensor(id);
    const Shape& shape = tensor.shape;
    if (shape.empty()) {
      return;
    }
    const auto share = [&](size_t axis) { return usage_.share(axes_.of(id, axis)); };
    size_t batch_axis = 0;
    for (size_t axis = 1; shape[0] > 1 && axis < shape.size(); ++axis) {
      batch_axis = share(axis) > 2 * share(batch_axis) ? axis : batch_axis;
    }
    const bool is_one_example =
        is_floating(tensor.type) && share(0) == 0 && shape[0] == element_count(shape);
    if (is_one_example) {
      return;
    }
    batch_class_ = axes_.of(id, batch_axis);
    const bool has_microbatches = batch_axis == 1 && slices_stay_apart(id, axes_.of(id, 1));
    graph_.batch = shape[batch_axis] * (has_microbatches ? shape[0] : 1);
    if (is_index_type(tensor.type) && shape.size() == (has_microbatches ? 3 : 2)) {
      graph_.tokens = element_count(shape);
    }
  }

  /// Whether the main input is sliced, and no operator combines the examples of two slices. The
  /// slices are then microbatches, rather than the steps of a recurrence.
  [[nodiscard]] bool slices_stay_apart(TensorId main, AxisClass batch) const {
    const Shape& shape = graph_.tensor(main).shape;
    std::map<TensorId, TensorId> slice_of;
    for (const Operator& op : graph_.operators) {
      const TensorId result = op.result();
      if (op.opcode == Opcode::Concat || std::ranges::count(axes_.of(result), batch) == 0) {
        continue;
      }
      for (const TensorId input : op.inputs) {
        if (const auto from = slice_of.find(input);
            from != slice_of.end() &&
            slice_of.emplace(result, from->second).first->second != from->second) {
          return false;
        }
      }
      if (op.opcode == Opcode::Slice && usage_.origin(result) == main &&
          element_count(graph_.tensor(result).shape) * shape[0] <= element_count(shape)) {
        slice_of.emplace(result, result);
      }
    }
    return !slice_of.empty();
  }

  /// Whether an argument other than the main input has a part for each example.
  [[nodiscard]] bool is_per_example(const Candidate& one) const {
    const SourceUse& use = usage_.of(one.id);
    const Shape& shape = graph_.tensor(one.id).shape;
    if (main_ == nullptr || shape.empty() || use.is_table || use.is_filter ||
        usage_.has_gradient(one.id)) {
      return false;
    }
    if (batch_class_ && std::ranges::count(axes_.of(one.id), *batch_class_) > 0) {
      return true;
    }
    if (examples_are_declared_ || one.is_named_as_state() || one.is_donated ||
        one.id == usage_.of(main_->id).partner) {
      return false;
    }
    // The input of a second tower has a batch axis of its own, and leads its own first layer.
    if (use.is_shared_operand) {
      return use.partner >= 0 && one.points >= candidates_.at(use.partner).points + kDecisiveLead;
    }
    const bool has_as_many_rows =
        shape[0] == graph_.batch && !usage_.is_feature(axes_.of(one.id, 0));
    if (use.is_index || (has_as_many_rows && (one.hint == NameHint::Examples || use.is_operand))) {
      return true;
    }
    // At a batch of 1 the rows say little: weights such as a class token have one row too.
    return has_as_many_rows && shape.size() > 1 && !use.enters_first_layer &&
           (graph_.batch > 1 || usage_.is_left_untrained(one.id));
  }

  static TensorKind kind_of_state(NameHint hint) {
    if (hint == NameHint::OptimizerState) {
      return TensorKind::OptimizerState;
    }
    return hint == NameHint::Statistics ? TensorKind::Constant : TensorKind::Parameter;
  }

  void classify(const Candidate& one) {
    Tensor& tensor = graph_.tensor(one.id);
    const SourceUse& use = usage_.of(one.id);
    if (one.is_declared ? tensor.kind == TensorKind::Input : is_per_example(one)) {
      if (!tensor.is_cache && !tensor.shape.empty()) {
        graph_.example_inputs.push_back(tensor.name);
      }
    } else if (!one.is_declared && !tensor.is_cache && !tensor.shape.empty() &&
               (is_floating(tensor.type) || use.is_operand || use.is_table)) {
      tensor.kind = kind_of_state(one.hint);
    }
  }

  /// A function that closes over its weights has them as constants. They are the constant operands
  /// of layers and, if there are any, the tables and the vectors along those operands' axes.
  void find_constant_weights() {
    const auto is_other_constant = [&](const Candidate& one) {
      return !one.is_argument && &one != main_ && !is_per_example(one);
    };
    std::set<AxisClass> weight_axes;
    for (const auto& [id, one] : candidates_) {
      if (!weights_are_declared_ && is_other_constant(one) && usage_.of(id).is_operand) {
        graph_.tensor(id).kind = TensorKind::Parameter;
        const std::vector<AxisClass> axes = axes_.of(id);
        weight_axes.insert(axes.begin(), axes.end());
      }
    }
    for (const auto& [id, one] : candidates_) {
      const std::vector<AxisClass> axes = axes_.of(id);
      const bool is_bias =
          axes.size() == 1 && weight_axes.contains(axes[0]) && is_floating(graph_.tensor(id).type);
      if (!weight_axes.empty() && is_other_constant(one) && (is_bias || usage_.of(id).is_table)) {
        graph_.tensor(id).kind = TensorKind::Parameter;
      }
    }
  }

  Graph& graph_;
  const Usage& usage_;
  const AxisClasses& axes_;
  std::map<TensorId, Candidate> candidates_;
  /// The axes of the floating-point arguments of rank 1, which are most often biases.
  std::set<AxisClass> vector_axes_;
  bool examples_are_declared_ = false;
  bool weights_are_declared_ = false;
  const Candidate* main_ = nullptr;
  std::optional<AxisClass> batch_class_;
};

}  // namespace

void find_examples(Graph& graph, const Usage& usage, const std::vector<Argument>& arguments,
                   const std::vector<std::string>& given) {
  ExampleFinder(graph, usage, arguments).run(given);
}

}  // namespace tpusim::xla
