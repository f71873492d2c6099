// The compiler: a table of passes over one Compilation. It never runs the chip.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <variant>

#include "sim/compiler/choices.h"
#include "sim/compiler/layers/layer.h"
#include "sim/compiler/memory/memory_plan.h"
#include "sim/compiler/tiling/mapper.h"
#include "sim/compiler/training/training.h"
#include "sim/program/program.h"

namespace tpusim {

/// The state that the passes share. The members after `values` are empty until a pass fills them
/// in. Messages for the user go to the graph's warnings.
struct Compilation {
  Graph graph;
  /// The chip as the passes see it: the result of target_chip() for `choices`.
  ChipConfig chip;
  CompileOptions options;
  Choices choices;
  /// The real operands and result of a graph of one plain matmul, if they are to be computed.
  BlockValues values;

  size_t passes_run = 0;
  /// The passes that added or removed operators. After with_choices(), only those that ran again.
  std::set<std::string_view> resized_by;
  Mesh mesh;
  Trainables trainables;
  /// The state before the first pass that depends on the profile, if another may be tried.
  std::shared_ptr<const Compilation> before_profile;
  /// How many warnings the graph had when the last pass that edits it ended.
  size_t graph_warnings = 0;
  Placements placements;
  std::vector<FusedGroup> groups;
  MemoryPlan memory;
  /// The layers, as the type of the last stage that they have been through.
  std::variant<std::vector<Layer>, std::vector<PlacedLayer>, std::vector<MappedLayer>,
               std::vector<ScheduledLayer>>
      layers;
  /// Compilations that differ only in their layouts see the same chip, and share one.
  std::shared_ptr<Mapper> mapper;
  /// Mappings that won their trial runs, by the layer's index. The caller fills it in after
  /// kLastPassBeforeTrials, and the pass `autotune` applies it.
  std::map<size_t, Mapping> tuned;
  /// The layers whose pinned mappings did not fit beside the tensors that stay in VMEM.
  std::vector<size_t> unmet_pins;
  ir::Program program;

  /// Throws std::bad_variant_access if the layers are at another stage.
  template <typename StageLayer>
  [[nodiscard]] std::vector<StageLayer>& layers_as() {
    return std::get<std::vector<StageLayer>>(layers);
  }
  template <typename StageLayer>
  [[nodiscard]] const std::vector<StageLayer>& layers_as() const {
    return std::get<std::vector<StageLayer>>(layers);
  }
};

/// A compilation on which no pass has run.
Compilation start_compilation(Graph workload, const ChipConfig& chip, CompileOptions options,
                              const Choices& choices, const BlockValues& values = {});

/// The same workload under other choices. It keeps the work of the passes before the first one that
/// the difference affects, up to the layers, which each later stage consumes.
Compilation with_choices(const Compilation& from, const ChipConfig& chip, const Choices& choices);

/// A compilation that has come as far as kLastPlanningPass without `--remat`, set back to where
/// that option takes effect, and with the option.
Compilation with_remat(Compilation planned);

/// Makes a pass from `layout` to kLastPlanningPass, which has run, the next to run again.
void rewind_to(Compilation& compilation, std::string_view pass);

struct Pass {
  std::string_view name;
  void (*run)(Compilation& compilation);
};

/// The passes, in order. Those up to kLastPlanningPass settle what HBM holds, and graph_cache.cpp
/// lists what they read of the chip.
std::span<const Pass> all_passes();
inline constexpr std::string_view kLastPlanningPass = "memory-plan";
inline constexpr std::string_view kLastPassBeforeTrials = "mapping";
inline constexpr std::string_view kLastPassBeforeLowering = "overlap";

using PassObserver = std::function<void(const Pass&, const Compilation&)>;

/// Runs the passes that have not yet run, up to `last` or to the end. With TPUSIM_VERIFY in the
/// environment, as in the tests, the verifier runs after each. Throws InputError.
void compile(Compilation& compilation, std::string_view last = {},
             const PassObserver& after_each = {});

/// Checks the graph, and its groups if it has them. Throws std::logic_error.
void verify(const Compilation& compilation);

/// The operators, and the groups or layers that there are so far, as text for debugging.
std::string dump(const Compilation& compilation);

}  // namespace tpusim
