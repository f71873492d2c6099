#include "sim/result/timeline.h"

#include <algorithm>
#include <utility>

namespace tpusim {

void TimelineRecorder::on_span(const BusySpan& span) {
  end_ = span.end.count();
  for (; static_cast<size_t>((end_ - 1) >> shift_) >= kBins; ++shift_) {
    for (size_t bin = 1; bin < kBins; ++bin) {
      bins_[bin / 2] += std::exchange(bins_[bin], {});
    }
  }
  for (int64_t at = span.begin.count(); at < end_;) {
    const int64_t bin = at >> shift_;
    const int64_t until = std::min(end_, (bin + 1) << shift_);
    for (size_t unit = 0; unit < span.busy.values.size(); ++unit) {
      bins_[static_cast<size_t>(bin)].values[unit] += span.busy.values[unit] ? until - at : 0;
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

}  // namespace tpusim
