// A program does not say which of its arguments are weights, so their roles are inferred from how
// the program uses them.
#include <algorithm>
#include <array>
#include <set>

#include "sim/workload/xla/passes.h"

namespace tpusim::xla {
namespace {

/// JAX names an argument after the function's parameter and its path within that parameter:
/// `frozen['head/bias']`.
struct NamedRole {
  std::string_view start;
  TensorKind kind;
  bool is_frozen = false;
};

constexpr auto kNamedRoles = std::to_array<NamedRole>({{"inputs[", TensorKind::Input},
                                                       {"parameters[", TensorKind::Parameter},
                                                       {"frozen[", TensorKind::Parameter, true},
                                                       {"constants[", TensorKind::Constant}});

class Roles {
 public:
  Roles(Emitted& program, const std::vector<Argument>& arguments)
      : graph_(program.graph),
        levels_(program.levels),
        arguments_(arguments),
        users_(graph_),
        origins_(graph_.tensors.size(), -1),
        leads_to_arrays_(graph_.tensors.size()) {
    for (const Argument& argument : arguments) {
      origins_[argument.tensor] = argument.tensor;
    }
    for (const Operator& op : graph_.operators) {
      const TensorId largest =
          std::ranges::max(op.inputs, {}, [&](TensorId id) { return elements(id); });
      const bool mixes = op.runs_on_arrays() || op.kind() == OpKind::Gather ||
                         levels_[largest] != levels_[op.result()];
      origins_[op.result()] = mixes && op.opcode != Opcode::Slice ? -1 : origins_[largest];
    }
    for (auto op = graph_.operators.rbegin(); op != graph_.operators.rend(); ++op) {
      for (const TensorId id : op->inputs) {
        leads_to_arrays_[id] =
            leads_to_arrays_[id] || op->runs_on_arrays() || leads_to_arrays_[op->result()];
      }
    }
  }

  void find_examples() {
    const TensorId main = main_input();
    const Shape shape = main < 0 ? Shape() : graph_.tensor(main).shape;
    graph_.batch = shape.size() > 1 || (!shape.empty() && !is_floating(graph_.tensor(main).type))
                       ? shape[0]
                       : 1;
    graph_.tokens =
        shape.size() == 2 && graph_.tensor(main).type == DataType::Int32 ? element_count(shape) : 0;
    for (const auto& [id, is_donated] : arguments_) {
      Tensor& tensor = graph_.tensor(id);
      const auto* named = std::ranges::find_if(
          kNamedRoles, [&](const NamedRole& role) { return tensor.name.starts_with(role.start); });
      if (named != kNamedRoles.end()) {
        tensor.kind = named->kind;
        tensor.is_frozen = named->is_frozen;
        if (tensor.name.substr(named->start.size()).starts_with('\'') &&
            tensor.name.ends_with("']") && tensor.name.size() > named->start.size() + 2) {
          tensor.name = tensor.name.substr(named->start.size() + 1,
                                           tensor.name.size() - named->start.size() - 3);
        }
        continue;
      }
      const bool is_batch = !is_donated && tensor.shape.size() > 1 &&
                            tensor.shape[0] == graph_.batch && !weights_.contains(id);
      if (id != main && !is_batch && !tensor.is_cache && !tensor.shape.empty() &&
          (is_floating(tensor.type) || weights_.contains(id))) {
        tensor.kind = TensorKind::Parameter;
      }
    }
  }

  /// Gives each donated argument's memory to the first result of the same size and type, as XLA
  /// does.
  void donate(const std::vector<TensorId>& results) {
    std::multimap<std::pair<int64_t, DataType>, TensorId> free;
    for (const auto& [id, is_donated] : arguments_) {
      if (is_donated && std::ranges::count(results, id) == 0) {
        free.insert({{elements(id), graph_.tensor(id).type}, id});
      }
    }
    for (TensorId id : results) {
      const std::pair size(elements(id), graph_.tensor(id).type);
      for (const Operator* op = producer(id);
           op != nullptr && producer(op->inputs[0]) != nullptr &&
           graph_.tensor(op->inputs[0]).type == size.second &&
           (op->opcode == Opcode::Transpose || op->opcode == Opcode::Reshape);
           op = producer(id)) {
        id = op->inputs[0];
      }
      if (const auto found = free.lower_bound(size);
          found != free.end() && found->first == size && producer(id) != nullptr) {
        graph_.tensor(id).replaces = found->second;
        free.erase(found);
      }
    }
  }

  /// The backward pass begins at the level of the first weight gradient. A weight gradient is a
  /// matmul or convolution of two arrays that are not weights, which leads to a result of a
  /// weight's size.
  void find_phases(const std::vector<TensorId>& results) {
    std::set<int64_t> sizes;
    for (const TensorId id : weights_) {
      sizes.insert(graph_.tensor(id).shape.size() > 1 ? elements(id) : 0);
    }
    std::vector<bool> is_update(graph_.tensors.size());
    for (const TensorId id : results) {
      is_update[id] = sizes.contains(elements(id));
    }
    std::optional<int> first;
    for (auto op = graph_.operators.rbegin(); op != graph_.operators.rend(); ++op) {
      if (!is_update[op->result()] || op->kind() == OpKind::Reduction) {
        continue;
      }
      if (!op->runs_on_arrays()) {
        std::ranges::for_each(op->inputs, [&](TensorId id) { is_update[id] = true; });
      } else if (levels_[op->result()] > 1 && std::ranges::none_of(op->inputs, [&](TensorId id) {
                   return weights_.contains(origins_[id]);
                 })) {
        first = levels_[op->result()];
      }
    }
    if (first) {
      set_phases(*first);
    }
  }

 private:
  [[nodiscard]] int64_t elements(TensorId id) const {
    return element_count(graph_.tensor(id).shape);
  }
  [[nodiscard]] const Operator* producer(TensorId id) const {
    const std::optional<size_t> index = users_.producer(id);
    return index ? &graph_.operators[*index] : nullptr;
  }

  /// Finds the main input: the first argument that indexes a table, or that is the left operand of
  /// a product of two arguments. Also finds the weights, which are the other arguments that
  /// products and look-ups read.
  TensorId main_input() {
    TensorId main = -1;
    for (const auto& [id, is_donated] : arguments_) {
      main = main < 0 && graph_.tensor(id).name.starts_with(kNamedRoles[0].start) ? id : main;
    }
    for (const Operator& op : graph_.operators) {
      const bool is_lookup = op.kind() == OpKind::Gather;
      if (!op.runs_on_arrays() && !is_lookup) {
        continue;
      }
      const TensorId data = origins_[op.inputs[is_lookup ? 1 : 0]];
      const TensorId other = origins_[op.inputs[is_lookup ? 0 : 1]];
      main = main < 0 && other >= 0 ? data : main;
      const auto* labels = std::get_if<MatmulLabels>(&op.attributes);
      const bool is_batched =
          labels != nullptr && std::ranges::any_of(labels->out, [&](char letter) {
            return labels->lhs.find(letter) != std::string::npos &&
                   labels->rhs.find(letter) != std::string::npos;
          });
      if (other >= 0 && other != main && !is_batched) {
        weights_.insert(other);
      }
    }
    return main;
  }

  void set_phases(int first_level) {
    std::vector<Operator>& all = graph_.operators;
    size_t backward = 0;
    size_t update = 0;
    for (size_t at = 0; at < all.size(); ++at) {
      update = is_heavy(all[at]) ? at + 1 : update;
      backward = is_heavy(all[at]) && levels_[all[at].result()] < first_level ? at + 1 : backward;
    }
    for (size_t at = backward; at < all.size(); ++at) {
      all[at].phase = at < update ? Phase::Backward : Phase::Update;
    }
    for (const auto& [id, is_donated] : arguments_) {
      if (graph_.tensor(id).kind == TensorKind::Parameter && !leads_to_arrays_[id]) {
        graph_.tensor(id).kind = TensorKind::OptimizerState;
      }
    }
  }

  Graph& graph_;
  const std::vector<int>& levels_;
  const std::vector<Argument>& arguments_;
  Users users_;
  /// For each tensor, the argument of which it is a rearranged or scaled form, or -1.
  std::vector<TensorId> origins_;
  std::vector<bool> leads_to_arrays_;
  std::set<TensorId> weights_;
};

}  // namespace

void assign_roles(Emitted& program, const std::vector<Argument>& arguments,
                  const std::vector<TensorId>& results, const WorkloadOptions& /*options*/) {
  Roles roles(program, arguments);
  roles.find_examples();
  roles.donate(results);
  roles.find_phases(results);
}

}  // namespace tpusim::xla
