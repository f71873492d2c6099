#include "sim/driver/planning.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "sim/compiler/graph_cache.h"
#include "sim/compiler/partition/partition.h"
#include "sim/compiler/training/checkpoint.h"
#include "sim/config/slices.h"
#include "sim/driver/defaults.h"
#include "sim/driver/option_table.h"
#include "sim/graph/recognition/attention_sites.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// Whether the weights and the optimizer's state alone exceed HBM. If so, only sharding helps.
bool state_overflows(const MemoryResult& memory) {
  return memory.by_category[MemoryCategory::Weights] +
             memory.by_category[MemoryCategory::OptimizerState] >
         memory.capacity_bytes;
}

/// Searches for options under which a run fits in HBM. Each method that returns an optional Plan
/// gives a plan that fits, or nothing.
class Planner {
 public:
  Planner(const Graph& graph, const ChipConfig& chip, const CompileOptions& given,
          const BlockValues& values, GraphCache* cache)
      : graph_(graph),
        cache_(cache != nullptr && &cache->workload() == &graph && !values.present() ? cache
                                                                                     : nullptr),
        chip_(chip),
        values_(values),
        usual_(given),
        may_recompute_((given.train || graph.is_training_step()) &&
                       given.remat.value_or(!given.checkpoint)) {
    if (usual_.remat == true) {
      usual_.remat.reset();
    }
  }

  Plan run() {
    Plan plain = plan(usual_);
    if (plain.memory.fits) {
      return plain;
    }
    CompileOptions options = usual_;
    std::optional<Plan> found = recomputing(plain);
    if (!found && !options.attention && !find_attention(graph_).empty()) {
      options.attention = AttentionKernel::Flash;
      found = state_overflows(plain.memory) ? std::nullopt : fitting(options);
    }
    if (!found) {
      found = least_sharded(options);
    }
    if (found) {
      return std::move(*found);
    }
    plain.memory.least_bytes = least_bytes_;
    plain.memory.least_with = added_settings(usual_, least_options_);
    return plain;
  }

 private:
  Plan plan(const CompileOptions& options) {
    return plan(cache_ != nullptr ? cache_->start(chip_, options)
                                  : start_compilation(graph_, chip_, options,
                                                      first_choices(chip_, options), values_));
  }

  Plan plan(Compilation compiled) {
    compile(compiled, kLastPlanningPass);
    MemoryResult memory = memory_result(compiled);
    if (least_bytes_ == Bytes(0) || memory.peak_bytes < least_bytes_) {
      least_bytes_ = memory.peak_bytes;
      least_options_ = compiled.options;
    }
    return {std::move(compiled), std::move(memory)};
  }

  std::optional<Plan> fitting(const CompileOptions& options) {
    Plan plain = plan(options);
    return plain.memory.fits ? std::optional(std::move(plain)) : recomputing(plain);
  }

  /// Tries rematerializing single activations first, as XLA does, and then checkpointing whole
  /// blocks, starting with the policy that recomputes least.
  std::optional<Plan> recomputing(const Plan& plain) {
    const auto checkpointed = [&](Checkpoint policy) {
      CompileOptions options = plain.options();
      options.checkpoint = policy;
      options.remat.reset();
      return plan(options);
    };
    const auto if_it_fits = [](Plan made) {
      made.memory.needs_remat = true;
      return made.memory.fits ? std::optional(std::move(made)) : std::nullopt;
    };
    if (!may_recompute_ || state_overflows(plain.memory)) {
      return std::nullopt;
    }
    const MemoryResult& memory = plain.memory;
    const bool could_fit = memory.peak_bytes - memory.by_category[MemoryCategory::Activations] <=
                           memory.capacity_bytes;
    std::optional<Plan> found =
        could_fit ? if_it_fits(plan(with_remat(plain.compiled))) : std::nullopt;
    if (found || usual_.checkpoint || !usual_.train || !has_repeated_blocks(graph_)) {
      return found;
    }
    // Checkpoint::Full keeps the fewest activations, so if it does not fit, no other policy does.
    Plan full = checkpointed(Checkpoint::Full);
    if (!full.memory.fits) {
      return could_fit ? if_it_fits(plan(with_remat(std::move(full.compiled)))) : std::nullopt;
    }
    for (const Checkpoint policy : {Checkpoint::Minimal, Checkpoint::Qkv}) {
      found = if_it_fits(checkpointed(policy));
      if (found && found->memory.peak_bytes > full.memory.peak_bytes) {
        return found;
      }
    }
    return if_it_fits(std::move(full));
  }

  /// The plan with the least sharding that fits. The planner chooses a mesh only for a chip that is
  /// a slice, and only if the options give no mesh or replicas, and the graph is not already
  /// partitioned.
  std::optional<Plan> least_sharded(CompileOptions options) {
    const std::optional<int64_t> devices = slice_devices(chip_);
    if (!devices || options.mesh || options.replicas || graph_.mesh) {
      return std::nullopt;
    }
    std::optional<Plan> found;
    const auto is_too_large = [&](const Mesh& mesh) {
      options.mesh = mesh;
      try {
        if (std::optional<Plan> made = fitting(options)) {
          found = std::move(made);
          return false;
        }
      } catch (const InputError&) {
        // Another option rules this mesh out. For example, --sync-batch-norm rules out a mesh with
        // a single replica.
      }
      return true;
    };
    const bool trains = options.train || graph_.is_training_step();
    for (const std::vector<Mesh>& meshes : sharding_steps(graph_, *devices, trains)) {
      if (!is_too_large(meshes.back())) {
        // The bisection is run for its effect on `found`: the last fitting mesh that it tries is
        // the first fitting mesh in the list.
        std::ignore = std::partition_point(meshes.begin(), meshes.end() - 1, is_too_large);
        break;
      }
    }
    return found;
  }

  const Graph& graph_;
  GraphCache* cache_;
  const ChipConfig& chip_;
  const BlockValues& values_;
  /// The options before any memory-saving option is added.
  CompileOptions usual_;
  bool may_recompute_;
  /// The smallest footprint of any plan so far, and that plan's options.
  Bytes least_bytes_;
  CompileOptions least_options_;
};

HostData host_data(const Graph& graph) {
  HostData data;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.kind == TensorKind::Parameter) {
      data.model += tensor.bytes_for(tensor.model_elements());
      data.model_on_device += tensor.bytes();
    } else if (tensor.kind == TensorKind::Input && !tensor.is_cache) {
      data.batch += tensor.bytes();
    }
  }
  for (const Operator& op : graph.operators) {
    if (op.opcode == Opcode::Reload) {
      (op.phase == Phase::Update ? data.optimizer_state : data.activations) +=
          graph.tensor(op.result()).bytes();
    }
  }
  return data;
}

/// The parameters that a step's own update reads, as they are or through transposes and the like.
std::set<TensorId> parameters_of_update(const Graph& graph) {
  std::vector<TensorId> source(graph.tensors.size());
  std::iota(source.begin(), source.end(), 0);
  std::set<TensorId> parameters;
  for (const Operator& op : graph.operators) {
    source[op.result()] = op.inputs.size() == 1 ? source[op.inputs[0]] : op.result();
    for (const TensorId id : op.inputs) {
      if (op.phase == Phase::Update && graph.tensor(source[id]).kind == TensorKind::Parameter) {
        parameters.insert(source[id]);
      }
    }
  }
  return parameters;
}

}  // namespace

MemoryResult memory_result(const Compilation& compiled) {
  const Footprint& footprint = compiled.memory.footprint;
  const Bytes capacity = compiled.chip.hardware.hbm.usable();
  MemoryResult memory{footprint, capacity, footprint.peak_bytes <= capacity,
                      parameter_count(compiled.graph)};
  memory.active_parameters = memory.parameters - compiled.graph.idle_parameters;
  std::set<TensorId> trained;
  std::ranges::transform(compiled.trainables.learned, std::inserter(trained, trained.end()),
                         &Learned::weight);
  std::ranges::transform(compiled.trainables.rows, std::inserter(trained, trained.end()),
                         &LearnedRows::table);
  if (!compiled.options.train && compiled.graph.is_training_step()) {
    trained = parameters_of_update(compiled.graph);
  }
  for (const TensorId id : trained) {
    memory.trainable_parameters += compiled.graph.tensor(id).model_elements();
  }
  memory.least_bytes = footprint.peak_bytes;
  memory.host_data = host_data(compiled.graph);
  return memory;
}

Plan plan_run(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
              const BlockValues& values) {
  check_options(options);
  require(options.shapes.inputs.empty() || !graph.example_inputs.empty(),
          "--inputs names the arguments of an XLA program, and {} is not one; leave it out",
          graph.name);
  return blaming_overflow(graph, [&] {
    // A run on real values takes no default precision, so the values keep their own type.
    const CompileOptions usual =
        values.present() ? options.compile : with_defaults(options.compile, graph, chip);
    Plan plan = Planner(graph, chip, usual, values, options.graph_cache).run();
    plan.memory.host = host_memory(chip.hardware.host, plan.memory.host_data,
                                   plan.compiled.mesh.devices(), options.job.processes);
    return plan;
  });
}

}  // namespace tpusim
