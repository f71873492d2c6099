// The compiler: a table of passes over one Compilation.
#pragma once

#include <functional>
#include <span>

#include <set>
#include "sim/compiler/kernels/layer.h"
#include "sim/compiler/memory/memory_plan.h"
#include "sim/compiler/tiling/mapper.h"
#include "sim/compiler/training/training.h"

namespace tpusim {

/// The members after `values` are empty until a pass fills them in. What the user should know goes
/// to the graph's warnings.
struct Compilation {
  Graph& graph;
  const ChipConfig& chip;
  const CompileOptions& options;
  /// The real operands and result of a graph of one plain matmul, if they are to be computed.
  BlockValues values;

  size_t passes_run = 0;
  Mesh mesh;
  Trainables trainables;
  Placements placements;
  std::vector<FusedGroup> groups;
  MemoryPlan memory;
  std::vector<Layer> layers;
  Mapper mapper{chip};

  /// Layers whose pinned mappings need all of VMEM. If the passes add one, compile again.
  std::set<size_t> crowded;
};

struct Pass {
  std::string_view name;
  void (*run)(Compilation& compilation);
};

/// In the order in which they run. Those up to kLastPlanningPass settle what HBM holds.
std::span<const Pass> all_passes();
inline constexpr std::string_view kLastPlanningPass = "memory-plan";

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
