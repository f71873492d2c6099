#include "sim/compiler/compile.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <tuple>

#include "sim/compiler/layers/layer_builder.h"
#include "sim/compiler/lowering/lowering.h"
#include "sim/compiler/partition/partition.h"
#include "sim/compiler/passes/attention.h"
#include "sim/compiler/passes/capacity.h"
#include "sim/compiler/passes/eager.h"
#include "sim/compiler/passes/sparsity.h"
#include "sim/compiler/passes/statistics.h"
#include "sim/compiler/scheduling/scheduling.h"
#include "sim/compiler/tiling/pins.h"
#include "sim/compiler/training/batch_norm.h"
#include "sim/compiler/training/checkpoint.h"
#include "sim/compiler/training/fine_tuning.h"
#include "sim/compiler/training/offload.h"
#include "sim/compiler/training/redo.h"
#include "sim/support/interrupt.h"

namespace tpusim {
namespace {

void choose_types(Compilation& c) {
  if (c.options.train && c.graph.has_open_types) {
    keep_activations_wide(c.graph);
  }
  apply_precision(c.graph, c.options.precision);
  apply_storage(c.graph, c.options.weights, c.options.kv_cache, c.options.train);
  check_types(c.graph, c.chip.hardware.mxu);
}

void exchange_gradients(Compilation& c) {
  if (c.options.train) {
    add_exchange(c.graph, c.trainables.learned, c.mesh, c.chip.hardware.link);
  } else if (c.graph.is_training_step() && !c.graph.mesh) {
    // Tensor parallelism has already summed the gradients of what its devices share.
    add_exchange_to_own_step(c.graph, c.mesh.with(MeshAxis::Tensor, 1), c.chip.hardware.link);
  }
}

void split_normalizations(Compilation& c) {
  split_statistics(
      c.graph, /*stores_exponentials=*/!c.chip.compiler.is_eager,
      c.options.matmul_precision.value_or(MatmulPrecision::Default) == MatmulPrecision::Default &&
          c.chip.hardware.mxu.multiplied_type(DataType::Float32) == DataType::BFloat16);
}

void choose_layouts(Compilation& c) {
  c.graph_warnings = c.graph.warnings.size();
  c.placements = Placements(c.graph, c.chip.compiler, c.choices.least_padding);
}

void make_layers(Compilation& c) {
  const std::vector<Layer>& layers = c.layers.emplace<std::vector<Layer>>(
      build_layers(c.graph, c.placements, c.groups, c.chip, c.options, c.mesh, c.values));
  if (c.options.matmul_precision.value_or(MatmulPrecision::Default) != MatmulPrecision::Default &&
      !c.chip.hardware.mxu.tf32 && std::ranges::none_of(layers, [](const Layer& layer) {
        const LoopNest* nest = layer.task->loops();
        return nest != nullptr && nest->passes > 1;
      })) {
    c.graph.warnings.emplace_back(
        "--matmul-precision has no effect: the MXUs multiply no floating-point operand in bf16");
  }
  if (is_floating(compute_type(c.options.precision.value_or(Precision::BFloat16))) &&
      c.chip.hardware.mxu.multiplies_only_integers()) {
    c.graph.warnings.emplace_back(
        "the MXUs multiply only integers, so the vector unit quantizes the floating-point "
        "operands, and the time includes that");
  }
}

void choose_spaces(Compilation& c) {
  if (!c.mapper) {
    c.mapper = std::make_shared<Mapper>(c.chip);
  }
  const CompilerPolicy& policy = c.chip.compiler;
  const std::vector<Resident> residents =
      policy.is_eager
          ? std::vector<Resident>()
          : find_residents(c.graph, c.placements, c.groups, c.layers_as<Layer>(), c.chip.hardware);
  const bool copies_weights_first =
      !policy.is_eager && (policy.program_prefetch ||
                           (c.options.timing == Timing::Lone && policy.scoped_vmem > Bytes(0)));
  c.layers =
      assign_spaces(c.graph, residents, std::move(c.layers_as<Layer>()),
                    c.choices.layers_needing_all_vmem, copies_weights_first, *c.mapper, c.chip);
  bool spills = false;
  const std::vector<PlacedLayer>& layers = c.layers_as<PlacedLayer>();
  for (size_t at = 0; c.chip.hardware.hbm.weights_only && at < layers.size(); ++at) {
    layers[at].task->visit_streams([&](const Stream& stream) {
      spills |= stream.payload != Payload::Weights && stream.space == Space::Hbm;
    });
  }
  if (spills) {
    c.graph.warnings.emplace_back(
        "hbm.weights_only is set, but some activations do not fit on the chip, so they pass "
        "through "
        "the weights' memory; a smaller batch avoids that");
  }
}

void apply_tuned_mappings(Compilation& c) {
  for (const auto& [at, mapping] : c.tuned) {
    MappedLayer& layer = c.layers_as<MappedLayer>()[at];
    layer.cores = mapping.apply(layer.task);
  }
}

void pin_mappings(Compilation& c) {
  if (c.options.mapping) {
    c.unmet_pins = pin_layers(c.layers_as<MappedLayer>(), *c.options.mapping, c.chip);
  }
  if (std::optional<std::string> warning = cut_folds_warning(c.layers_as<MappedLayer>(), c.chip)) {
    c.graph.warnings.push_back(std::move(*warning));
  }
}

// clang-format off
constexpr auto kPasses = std::to_array<Pass>({
    {"mesh", [](Compilation& c) { c.mesh = choose_mesh(c.graph, c.chip, c.options); }},
    {"scores", [](Compilation& c) { mark_scores(c.graph); }},
    {"batch-norm", [](Compilation& c) { if (c.options.train) { restore_batch_norm(c.graph); } }},
    {"trainables", [](Compilation& c) { choose_trainables(c.graph, c.options); }},
    {"precision", choose_types},
    {"capacity", [](Compilation& c) {
       if (c.options.capacity_factor) { limit_experts(c.graph, *c.options.capacity_factor); } }},
    {"experts", [](Compilation& c) { split_experts(c.graph, c.mesh); }},
    {"tensors", [](Compilation& c) {
       if (!c.graph.mesh) { split_tensors(c.graph, c.mesh, c.options.train || c.graph.is_training_step()); } }},
    {"batch-experts", [](Compilation& c) { if (c.options.capacity_factor) { batch_experts(c.graph); } }},
    {"attention", [](Compilation& c) {
       if (c.options.attention == AttentionKernel::Flash) { use_flash_attention(c.graph); } }},
    {"autocast", [](Compilation& c) { if (c.chip.compiler.is_eager) { autocast(c.graph, c.options.precision); } }},
    {"cast-weights", [](Compilation& c) { cast_weights(c.graph); }},
    {"sparsity", [](Compilation& c) { apply_sparsity(c.graph, c.options); }},
    {"backward", [](Compilation& c) { c.trainables = differentiate(c.graph, c.options, c.mesh, c.chip.compiler); }},
    {"checkpoint", [](Compilation& c) {
       apply_checkpoint(c.graph, c.options.checkpoint.value_or(Checkpoint::None)); }},
    {"redo", [](Compilation& c) {
       if (c.chip.compiler.fusion && c.graph.is_training_step()) { redo_after_convolutions(c.graph); } }},
    {"fsdp", [](Compilation& c) { shard_weights(c.graph, c.trainables.learned, c.mesh); }},
    {"exchange", exchange_gradients},
    {"update", [](Compilation& c) { add_update(c.graph, c.trainables, c.options, c.chip.compiler); }},
    {"hoist", [](Compilation& c) { hoist_updates(c.graph, c.trainables.learned, c.options, c.mesh); }},
    {"offload", [](Compilation& c) { offload(c.graph, c.options); }},
    {"channels-first", [](Compilation& c) { transpose_images(c.graph, c.chip, c.options.precision); }},
    {"statistics", split_normalizations},
    {"layout", choose_layouts},
    {"fusion", [](Compilation& c) { c.groups = fuse(c.graph, c.placements, c.chip); }},
    {"remat", [](Compilation& c) {
       if (c.options.remat == true) { rematerialize(c.graph, c.placements, c.chip.hardware, c.groups); } }},
    {kLastPlanningPass, [](Compilation& c) {
       c.memory = plan_memory(c.graph, c.placements, c.groups); }},
    {"layers", make_layers},
    {"spaces", choose_spaces},
    {kLastPassBeforeTrials, [](Compilation& c) {
       c.layers = map_layers(std::move(c.layers_as<PlacedLayer>()), *c.mapper, c.chip); }},
    {"autotune", apply_tuned_mappings},
    {"pins", pin_mappings},
    {"prefetch", [](Compilation& c) {
       c.layers = add_prefetches(std::move(c.layers_as<MappedLayer>()), c.chip); }},
    {kLastPassBeforeLowering, [](Compilation& c) {
       overlap_layers(c.layers_as<ScheduledLayer>(), c.chip); }},
    {"lower", [](Compilation& c) {
       c.program = lower(c.layers_as<ScheduledLayer>(), c.chip,
                         program_tensors(c.graph, c.placements)); }},
});
// clang-format on

constexpr size_t pass_index(std::string_view name) {
  return static_cast<size_t>(std::ranges::find(kPasses, name, &Pass::name) - kPasses.begin());
}

/// Where a compilation resumes when its profile, its layouts or any other choice changes. No pass
/// from kFirstLayoutPass on edits the graph, except to add warnings.
constexpr size_t kFirstProfilePass = pass_index("redo");
constexpr size_t kFirstLayoutPass = pass_index("layout");
constexpr size_t kFirstLayerPass = pass_index("layers");
static_assert(kFirstProfilePass < kFirstLayoutPass && kFirstLayoutPass < kFirstLayerPass &&
              kFirstLayerPass < kPasses.size());

size_t first_affected_pass(const Choices& before, const Choices& after) {
  if (before.profile != after.profile || before.omitted_pass != after.omitted_pass) {
    return kFirstProfilePass;
  }
  const auto layouts = [](const Choices& choices) {
    return std::tuple(choices.space_to_batch, choices.least_padding, choices.keeps_layout_tiles);
  };
  return layouts(before) != layouts(after) ? kFirstLayoutPass : kFirstLayerPass;
}

}  // namespace

std::span<const Pass> all_passes() { return kPasses; }

Compilation start_compilation(Graph workload, const ChipConfig& chip, CompileOptions options,
                              const Choices& choices, const BlockValues& values) {
  return {std::move(workload), target_chip(chip, choices), std::move(options), choices, values};
}

Compilation with_choices(const Compilation& from, const ChipConfig& chip, const Choices& choices) {
  size_t resume = first_affected_pass(from.choices, choices);
  // A pass of `from` may have thrown.
  if (from.passes_run < resume) {
    resume = from.passes_run >= kFirstLayoutPass ? kFirstLayoutPass : kFirstProfilePass;
  }
  if (resume == kFirstProfilePass && !from.before_profile) {
    throw std::logic_error("the compilation kept no state from before its profile's passes");
  }
  const Compilation& source = resume == kFirstProfilePass ? *from.before_profile : from;
  Compilation next = start_compilation(source.graph, chip, from.options, choices, from.values);
  next.passes_run = resume;
  next.mesh = source.mesh;
  next.trainables = source.trainables;
  next.before_profile = from.before_profile;
  if (resume >= kFirstLayoutPass) {
    next.graph_warnings = from.graph_warnings;
    next.graph.warnings.resize(from.graph_warnings);
  }
  if (see_same_chip(from.choices, choices)) {
    next.mapper = from.mapper;
  }
  if (resume == kFirstLayerPass) {
    next.placements = from.placements;
    next.groups = from.groups;
    next.memory = from.memory;
  }
  return next;
}

Compilation with_remat(Compilation planned) {
  planned.options.remat = true;
  rewind_to(planned, "remat");
  return planned;
}

void rewind_to(Compilation& compilation, std::string_view pass) {
  compilation.passes_run = pass_index(pass);
}

void compile(Compilation& compilation, std::string_view last, const PassObserver& after_each) {
  static const bool verifies = std::getenv("TPUSIM_VERIFY") != nullptr;
  const Profile& profile = profile_of(compilation.choices.profile);
  const size_t end = last.empty() ? kPasses.size() : pass_index(last) + 1;
  while (compilation.passes_run < end) {
    const Pass& pass = kPasses.at(compilation.passes_run);
    poll_interrupt();
    if (compilation.passes_run == kFirstProfilePass && !compilation.before_profile &&
        (profile.fallback || !profile.optional_passes.empty())) {
      compilation.before_profile = std::make_shared<const Compilation>(compilation);
    }
    const size_t operators = compilation.graph.operators.size();
    if (pass.name != compilation.choices.omitted_pass &&
        std::ranges::count(profile.omitted_passes, pass.name) == 0) {
      pass.run(compilation);
    }
    if (compilation.graph.operators.size() != operators) {
      compilation.resized_by.insert(pass.name);
    }
    ++compilation.passes_run;
    if (after_each) {
      after_each(pass, compilation);
    }
    if (verifies) {
      verify(compilation);
    }
  }
}

}  // namespace tpusim
