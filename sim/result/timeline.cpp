#include "sim/result/timeline.h"

#include <algorithm>
#include <utility>

namespace tpusim {

void TimelineRecorder::on_span(const BusySpan& span) {
  PerUnit<Cycles> busy;
  for (size_t unit = 0; unit < busy.values.size(); ++unit) {
    busy.values[unit] = span.busy.values[unit] ? span.end - span.begin : Cycles(0);
  }
  add(span.end - span.begin, busy);
}

void TimelineRecorder::add(Cycles cycles, const PerUnit<Cycles>& busy) {
  if (cycles == Cycles(0)) {
    return;
  }
  const int64_t begin = std::exchange(end_, end_ + cycles.count());
  for (; static_cast<size_t>((end_ - 1) >> shift_) >= kBins; ++shift_) {
    for (size_t bin = 1; bin < kBins; ++bin) {
      bins_[bin / 2] += std::exchange(bins_[bin], {});
    }
  }
  for (int64_t at = begin; at < end_;) {
    const int64_t bin = at >> shift_;
    const int64_t until = std::min(end_, (bin + 1) << shift_);
    for (size_t unit = 0; unit < busy.values.size(); ++unit) {
      const int64_t own = busy.values[unit].count();
      bins_[static_cast<size_t>(bin)].values[unit] +=
          own == 0 || until - at == cycles.count() ? own : mul_div(own, until - at, cycles.count());
    }
    at = until;
  }
}

Timeline TimelineRecorder::timeline() const {
  const int64_t width = int64_t{1} << shift_;
  Timeline timeline{.cycles_per_bin = Cycles(width)};
  for (int64_t at = 0; at < end_; at += width) {
    const PerUnit<int64_t>& bin = bins_[static_cast<size_t>(at >> shift_)];
    for (size_t unit = 0; unit < bin.values.size(); ++unit) {
      timeline.busy.values[unit].push_back(static_cast<double>(bin.values[unit]) /
                                           static_cast<double>(std::min(width, end_ - at)));
    }
  }
  return timeline;
}

Timeline timeline_of(const std::vector<Activity>& layers) {
  TimelineRecorder recorder;
  for (const Activity& layer : layers) {
    recorder.add(layer.cycles, layer.busy);
  }
  return recorder.timeline();
}

}  // namespace tpusim
