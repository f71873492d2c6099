// Estimates the work of a program's computations from their shapes alone.
#pragma once

#include <map>

#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

/// Estimates the work of each computation, to rank the alternatives of a branch. The counter does
/// not check the program; the lowering does that.
class WorkCounter {
 public:
  explicit WorkCounter(const Module& module);

  /// The work in MACs, with each element that is moved counted as kMacsPerElement MACs. `depth` is
  /// the depth of the call.
  double of_computation(size_t index, int depth = 0);

 private:
  double of_instruction(const Instruction& op, int depth);
  [[nodiscard]] double iterations(const Instruction& loop) const;

  const Module& module_;
  /// The value of each integer constant.
  std::map<ArrayId, double> literals_;
  /// The work of each computation that has been counted, by its index.
  std::map<size_t, double> counted_;
};

}  // namespace tpusim::xla
