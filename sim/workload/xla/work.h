// How much work the computations of a program are, from their shapes alone.
#pragma once

#include <map>

#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

/// Ranks the alternatives of a branch. It does not check the program, which the lowering does.
class WorkCounter {
 public:
  explicit WorkCounter(const Module& module);

  /// In MACs, with each element that is moved counting as many. `depth` is that of the call.
  double of_computation(size_t index, int depth = 0);

 private:
  double of_instruction(const Instruction& op, int depth);
  [[nodiscard]] double iterations(const Instruction& loop) const;

  const Module& module_;
  /// The value of each integer constant.
  std::map<ArrayId, double> literals_;
  /// The work of each computation so far, by its index.
  std::map<size_t, double> counted_;
};

}  // namespace tpusim::xla
