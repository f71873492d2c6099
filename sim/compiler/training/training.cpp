#include "sim/compiler/training/training.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/compiler/training/gradient_rules.h"
#include "sim/graph/recognition/rewrite.h"
#include "sim/graph/shapes.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// Makes each batch norm use the batch's own mean and variance, which one pass computes. Returns
/// the running statistics that must be updated from these moments.
std::vector<RunningStatistic> use_batch_statistics(Graph& graph, const Mesh& among) {
  constexpr size_t kFirstRunning = 3;
  std::vector<RunningStatistic> running;
  GraphEditor editor(graph, Phase::Forward);
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (op.opcode == Opcode::BatchNorm) {
      const Tensor values = editor.tensor(op.inputs[Values]);
      const Tensor both{.shape = {2, values.shape[std::min<size_t>(1, values.shape.size() - 1)]},
                        .type = DataType::Float32};
      TensorId moments = editor.add(op.name + "/moments", Opcode::Moments, {op.inputs[Values]},
                                    both, batch_norm_axes(values.shape));
      if (among.devices() > 1) {
        moments =
            editor.add_collective(op.name + "/exchange", Opcode::AllReduce, {among}, moments, both);
      }
      for (size_t i = kFirstRunning; i < op.inputs.size(); ++i) {
        running.push_back({op.inputs[i], moments});
      }
      op.inputs.resize(kFirstRunning, moments);
      op.inputs.push_back(moments);
      op.attributes = ElementwiseAttrs{};
    }
    graph.operators.push_back(std::move(op));
  }
  return running;
}

/// Rewrites SiLU as x times sigmoid(x). Frameworks that use XLA differentiate it in that form, and
/// so save the sigmoid for the backward pass. A step then costs the same whichever way a file
/// spells SiLU.
void write_out_silu(Graph& graph) {
  GraphEditor editor(graph, Phase::Forward);
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (op.opcode == Opcode::Silu) {
      op.inputs.push_back(
          editor.add(op.name + "/sigmoid", Opcode::Sigmoid, op.inputs, editor.tensor(op.result())));
      op.opcode = Opcode::Mul;
    }
    graph.operators.push_back(std::move(op));
  }
}

std::vector<TensorId> floating_tensors(const Graph& graph, TensorKind kind) {
  std::vector<TensorId> found;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Tensor& tensor = graph.tensor(id);
    if (tensor.kind == kind && is_floating(tensor.type) && !is_fp8(tensor.type) &&
        !tensor.is_frozen) {
      found.push_back(id);
    }
  }
  return found;
}

/// Without a backward pass, a `stop_gradient` does nothing.
void bypass_stops(Graph& graph) {
  Rewrite rewrite(graph);
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    if (const Operator& op = graph.operators[index]; op.opcode == Opcode::StopGradient) {
      rewrite.bypass(index, op.inputs[0]);
    }
  }
  rewrite.apply();
}

struct FinalResults {
  std::vector<TensorId> results;
  /// For each tensor, whether a gradient can flow back to it from one of the results.
  std::vector<bool> is_reached;
};

/// Finds the floating-point results that get no gradient from a later result, other than a cache's
/// new entries. Logits that also feed an argmax are final, and logits that feed a loss are not.
FinalResults final_results(const Graph& graph) {
  const Users users(graph);
  FinalResults found{.is_reached = std::vector<bool>(graph.tensors.size())};
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const TensorId id = op->result();
    const Tensor& result = graph.tensor(id);
    if (!is_floating(result.type)) {
      continue;
    }
    if (!found.is_reached[id] && !result.is_cache && (result.is_output || users.of(id).empty())) {
      found.results.push_back(id);
      found.is_reached[id] = true;
    }
    if (found.is_reached[id] && op->opcode != Opcode::StopGradient) {
      std::ranges::for_each(op->inputs, [&](TensorId input) { found.is_reached[input] = true; });
    }
  }
  std::ranges::reverse(found.results);
  return found;
}

/// A metric, such as an accuracy, depends on no trained weight and so gets no loss.
void drop_metrics(const Graph& graph, const std::vector<TensorId>& wanted,
                  std::vector<TensorId>& results) {
  const std::vector<bool> differentiable = find_differentiable(graph, wanted);
  std::erase_if(results, [&](TensorId id) { return !differentiable[id]; });
  require(!results.empty(),
          "--train: no result of {} has a gradient, since each is detached from the weights or "
          "comes from integers; return the logits or the loss, or leave --train out",
          graph.name);
}

/// Adds a softmax cross-entropy against labels, fused with its own gradient, and returns the
/// gradient. The classes lie along an image's feature axis, and otherwise along the last axis.
TensorId add_loss(Graph& graph, TensorId result) {
  GraphEditor editor(graph, Phase::Forward);
  const Tensor logits = editor.tensor(result);
  Shape labels = logits.shape;
  std::vector<int> axes;
  if (!labels.empty()) {
    axes.push_back(labels.size() >= 4 ? 1 : static_cast<int>(labels.size()) - 1);
    labels.erase(labels.begin() + axes[0]);
  }
  const TensorId label = editor.add_tensor({"labels", labels, DataType::Int32, TensorKind::Input});
  return editor.add("loss", Opcode::CrossEntropy, {result, label}, logits, std::move(axes));
}

/// The tensors that need gradients. A network's input needs none. But in a plain list of layers,
/// the input of each layer after the first stands for another layer's result, and so needs a
/// gradient.
std::vector<TensorId> tensors_to_differentiate(Graph& graph, size_t results) {
  std::vector<TensorId> wanted = floating_tensors(graph, TensorKind::Parameter);
  std::vector<TensorId> inputs = floating_tensors(graph, TensorKind::Input);
  if (wanted.empty()) {
    require(std::ranges::none_of(graph.tensors, &Tensor::is_frozen),
            "--train: every parameter of {} is frozen; unfreeze some, give --trainable or --lora, "
            "or leave --train out",
            graph.name);
    graph.warnings.emplace_back(
        "the workload has no parameters, so the step finds the gradients of its inputs");
    return inputs;
  }
  if (!graph.is_exported && results > 1 && inputs.size() >= results &&
      std::ranges::none_of(graph.tensors, &Tensor::is_frozen)) {
    std::copy(inputs.begin() + 1, inputs.end(), std::back_inserter(wanted));
  }
  return wanted;
}

/// Finds the look-ups whose gradient stays sparse, and wants the gradient of their rows in place of
/// their table's. The gradient of a table is dense if anything else reads the table.
std::vector<Operator> take_sparse_lookups(const Graph& graph, std::vector<TensorId>& wanted) {
  const Users users(graph);
  std::vector<Operator> lookups;
  std::erase_if(wanted, [&](TensorId id) {
    const auto looks_up = [&](size_t index) {
      const Operator& op = graph.operators[index];
      return op.opcode == Opcode::Gather && op.axes()[0] == 0;
    };
    if (!graph.tensor(id).has_sparse_gradient || !std::ranges::all_of(users.of(id), looks_up)) {
      return false;
    }
    for (const size_t index : users.of(id)) {
      lookups.push_back(graph.operators[index]);
    }
    return true;
  });
  std::ranges::transform(lookups, std::back_inserter(wanted), &Operator::result);
  return lookups;
}

/// Every replica updates its copy of a table with the rows of all replicas.
TensorId gather_from_replicas(Graph& graph, TensorId id, const Mesh& mesh) {
  if (mesh.devices() == 1) {
    return id;
  }
  Tensor all = graph.tensor(id);
  all.shape.resize(std::max<size_t>(all.shape.size(), 1), 1);
  all.shape[0] = checked_mul(all.shape[0], mesh.devices());
  return GraphEditor(graph, Phase::Backward)
      .add_collective(all.name + "/all_gather", Opcode::AllGather, {mesh}, id, all);
}

}  // namespace

Trainables differentiate(Graph& graph, const CompileOptions& options, const Mesh& mesh,
                         const CompilerPolicy& policy) {
  if (!options.train) {
    bypass_stops(graph);
    return {};
  }
  require(!graph.is_training_step(),
          "--train: {} is a training step already, and is simulated as it stands; leave --train "
          "and its options out",
          graph.name);
  require(std::ranges::none_of(graph.tensors,
                               [](const Tensor& tensor) {
                                 return tensor.packing.scale_block > 0 && !tensor.is_frozen;
                               }),
          "--train: {} has quantized weights, which cannot be trained; add --lora RANK to train "
          "adapters beside them",
          graph.name);
  FinalResults found = final_results(graph);
  std::vector<TensorId>& results = found.results;
  std::vector<TensorId> wanted = tensors_to_differentiate(graph, results.size());
  if (results.empty() || wanted.empty()) {
    throw InputError("--train", graph.name +
                                    " has no floating-point result or tensor to differentiate; "
                                    "give a floating-point --precision");
  }
  if (graph.is_exported) {
    drop_metrics(graph, wanted, results);
  }
  for (Tensor& tensor : graph.tensors) {
    tensor.is_output = tensor.is_cache = false;
  }
  if (!policy.is_eager) {
    write_out_silu(graph);
  }
  const Mesh sync_batch_norm = options.sync_batch_norm ? mesh.with(MeshAxis::Tensor, 1) : Mesh();
  const std::vector<RunningStatistic> running = use_batch_statistics(graph, sync_batch_norm);

  std::vector<std::pair<TensorId, TensorId>> seeds;
  seeds.reserve(results.size());
  for (const TensorId result : results) {
    seeds.emplace_back(result, add_loss(graph, result));
  }
  // Gradients that are accumulated or sharded are dense.
  const bool accumulates = options.accumulate.value_or(1) > 1;
  const bool is_sharded = mesh[MeshAxis::Fsdp] * mesh[MeshAxis::Tensor] > 1;
  const std::vector<Operator> lookups =
      accumulates || is_sharded ? std::vector<Operator>() : take_sparse_lookups(graph, wanted);
  std::vector<TensorId> parameters = floating_tensors(graph, TensorKind::Parameter);
  std::erase_if(parameters, [&](TensorId id) { return !found.is_reached[id]; });
  if (accumulates) {
    for (const TensorId id : parameters) {
      const Tensor weight = graph.tensor(id);
      seeds.emplace_back(id, GraphEditor(graph, Phase::Backward)
                                 .add_tensor({weight.name + "/grad_sum", weight.shape, weight.type,
                                              TensorKind::Gradient}));
    }
  }
  std::vector<TensorId> gradients(graph.tensors.size(), kNoGradient);
  for (const auto& [tensor, gradient] : seeds) {
    gradients[tensor] = gradient;
  }
  add_backward(graph, wanted, sync_batch_norm, /*saves_masks=*/policy.is_eager, gradients);

  std::vector<Learned> learned;
  for (const TensorId id : parameters) {
    if (const TensorId gradient = gradients[id]; gradient != kNoGradient) {
      graph.tensor(gradient).kind = TensorKind::Gradient;
      learned.push_back({id, gradient});
    }
  }
  std::vector<LearnedRows> rows;
  for (const Operator& lookup : lookups) {
    if (const TensorId gradient = gradients[lookup.result()]; gradient != kNoGradient) {
      rows.push_back({lookup.inputs[0], gather_from_replicas(graph, lookup.inputs[1], mesh),
                      gather_from_replicas(graph, gradient, mesh)});
    }
  }
  return {learned, running, rows};
}

}  // namespace tpusim
