// A run from its workload to its program. It keeps only what the Result needs of the compiler's
// state, so the simulation can use that memory again.
#pragma once

#include <optional>
#include <set>

#include "sim/compiler/compile.h"
#include "sim/config/unused_keys.h"
#include "sim/driver/run_options.h"
#include "sim/driver/simulation.h"
#include "sim/result/result.h"

namespace tpusim {

struct CompiledRun {
  ir::Program program;
  /// The Result as far as the compiler knows it: without costs, rates and warnings.
  Result described;
  /// Tokens of one batch.
  int64_t tokens = 0;
  /// The layers that read or write attention's scores.
  std::vector<size_t> layers_with_scores;
  WorkKind kind = WorkKind::Inference;
  std::set<Use> lacking_uses;
  /// The readers' and the compiler's warnings.
  std::vector<std::string> warnings;
  /// The program's last run, which may have been a trial of the search.
  std::optional<Simulation> simulation;
};

/// Plans the run, and compiles it. Throws InputError.
CompiledRun compile_run(const Graph& workload, const BlockValues& values, const ChipConfig& chip,
                        const RunOptions& options, const PassObserver& after_pass = {});

/// The last run of one workload. A run that differs from it only in what things cost, or in whether
/// it takes the account, is neither compiled nor simulated again.
class LastRun {
 public:
  /// As compile_run(). The workload must be the same in every call.
  CompiledRun& compile(const Graph& workload, const ChipConfig& chip, const RunOptions& options);

 private:
  ChipConfig chip_;
  RunOptions options_;
  std::optional<CompiledRun> run_;
};

}  // namespace tpusim
