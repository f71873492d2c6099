// How busy each unit was over a run, in constant memory.
#pragma once

#include <vector>

#include "models/chip/span_observer.h"

namespace tpusim {

struct Timeline {
  Cycles cycles_per_bin{1};
  /// For each unit, the fraction of each bin in which it was busy. The last bin ends with the run.
  PerUnit<std::vector<double>> busy;
};

/// Records a Timeline in at most 512 bins. When the run outgrows them, neighbouring bins are merged
/// in pairs.
class TimelineRecorder : public SpanObserver {
 public:
  void on_span(const BusySpan& span) override;
  /// Appends an interval of `cycles`, and spreads each unit's busy cycles evenly over it.
  void add(Cycles cycles, const PerUnit<Cycles>& busy);
  [[nodiscard]] Timeline timeline() const;

 private:
  static constexpr size_t kBins = 512;

  int shift_ = 0;
  int64_t end_ = 0;
  std::vector<PerUnit<int64_t>> bins_{kBins};
};

/// Approximates the Timeline of a run for which only each layer's totals are known.
Timeline timeline_of(const std::vector<Activity>& layers);

}  // namespace tpusim
