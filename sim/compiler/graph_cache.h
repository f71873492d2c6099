// Lets the runs of one workload on many chips share the passes that plan its memory.
#pragma once

#include <deque>

#include "sim/compiler/compile.h"

namespace tpusim {

class GraphCache {
 public:
  explicit GraphCache(Graph workload) : workload_(std::move(workload)) {}

  [[nodiscard]] const Graph& workload() const { return workload_; }

  /// The workload's compilation under first_choices(), with all passes up to kLastPlanningPass that
  /// an earlier chip has settled. Throws InputError.
  Compilation start(const ChipConfig& chip, const CompileOptions& options);

 private:
  Graph workload_;
  /// The latest compilations, the newest last.
  std::deque<Compilation> known_;
};

}  // namespace tpusim
