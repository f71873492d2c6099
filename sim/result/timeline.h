// How busy each unit was over a run, in constant memory.
#pragma once

#include <vector>

#include "models/chip/span_observer.h"

namespace tpusim {

struct Timeline {
  Cycles cycles_per_bin{1};
  /// The busy share of each bin. The last bin ends with the run.
  PerUnit<std::vector<double>> busy;
};

/// Keeps at most 512 bins, and joins them in pairs whenever the run outgrows those.
class TimelineRecorder : public SpanObserver {
 public:
  void on_span(const BusySpan& span) override;
  /// The next so many cycles, with each unit's busy ones spread evenly over them.
  void add(Cycles cycles, const PerUnit<Cycles>& busy);
  [[nodiscard]] Timeline timeline() const;

 private:
  static constexpr size_t kBins = 512;

  int shift_ = 0;
  int64_t end_ = 0;
  std::vector<PerUnit<int64_t>> bins_{kBins};
};

/// For a run of which only the layers' totals are known.
Timeline timeline_of(const std::vector<Activity>& layers);

}  // namespace tpusim
