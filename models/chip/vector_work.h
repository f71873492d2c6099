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

/// The time for which a loop holds the vector unit. An ideal unit waits only for its port to VMEM.
Cycles loop_duration(const ChipSpec& chip, const VectorWork& work);

}  // namespace tpusim
