#pragma once

#include <optional>
#include <string>

#include "sim/compiler/passes/options.h"
#include "sim/result/job.h"
#include "sim/workload/workload.h"

namespace tpusim {

class GraphCache;
class LastRun;

enum class Detail : uint8_t { Fast, Cycle };
inline constexpr EnumArray<Detail, std::string_view, 2> kDetailNames{{"fast", "cycle"}};

/// How the chip is simulated.
struct SimulationOptions {
  /// By default, and under Fast, each unit has the model that the chip names.
  std::optional<Detail> detail;
};

/// Everything but the chip that decides a Result.
struct RunOptions {
  std::string workload;
  WorkloadOptions shapes;
  CompileOptions compile;
  JobOptions job;
  SimulationOptions simulation;
  /// A search that only compares times clears this, which saves the replays of the account. The
  /// Result's breakdown then has only `matrix`, it names no bound, and it does not say whether
  /// recomputation that the options forbid would make the run fit.
  bool takes_account = true;
  /// If the graph that runs is this cache's own, the run shares its passes with earlier runs.
  GraphCache* graph_cache = nullptr;
  /// If given, it holds an earlier run of the same graph, and is left holding this one.
  LastRun* last_run = nullptr;
};

}  // namespace tpusim
