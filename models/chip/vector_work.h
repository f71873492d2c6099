#pragma once

#include <cstdint>

#include "models/chip/chip_spec.h"

namespace tpusim {

/// A loop for the vector unit, described by its demand on each of the unit's resources.
struct VectorWork {
  /// Operations on single elements, padding included.
  int64_t alu = 0;
  int64_t transcendental = 0;
  int64_t cross_lane = 0;
  /// Bytes moved between VMEM and the vector registers.
  Bytes loads;
  Bytes stores;
  /// Accesses at addresses that depend on data.
  int64_t gathers = 0;
  int64_t scatters = 0;

  [[nodiscard]] bool empty() const { return *this == VectorWork{}; }
  /// The fraction `part` / `whole` of this work. An amount that is not 0 stays at least 1.
  [[nodiscard]] VectorWork share(int64_t part, int64_t whole) const;
  /// Throws std::overflow_error rather than wrap.
  VectorWork& operator+=(const VectorWork& other);
  bool operator==(const VectorWork&) const = default;
};

/// The steady-state cycles of a loop. The loop is software-pipelined, so its busiest resource sets
/// its time.
double vector_cycles(const ChipSpec& chip, const VectorWork& work);

/// A loop as the pipeline runs it. It has an iteration for each register of data, and each stage's
/// operations are spread evenly over the iterations. An iteration passes the stages in order.
struct VectorLoop {
  struct Stage {
    /// Operations on whole registers, or on words of VMEM.
    int64_t operations = 0;
    /// The stage issues `width` operations every `interval` cycles.
    int64_t width = 1;
    int64_t interval = 1;
    int64_t latency = 1;
  };

  PerVectorStage<Stage> stages;
  int64_t iterations = 1;
  Cycles setup;
};

/// An ideal unit has only its ports to VMEM.
VectorLoop plan_loop(const ChipSpec& chip, const VectorWork& work);

/// The closed form of the time from a loop's first operation to its last result, if nothing else
/// uses VMEM's banks.
Cycles pipeline_cycles(const ChipSpec& chip, const VectorLoop& loop);

}  // namespace tpusim
