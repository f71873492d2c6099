// Chrome's trace-event JSON, which Perfetto opens.
#pragma once

#include <string>
#include <vector>

#include <map>
#include "sim/driver/simulate.h"
#include "sim/support/output_file.h"

namespace tpusim {

/// Streams a track of layers and one for each unit. A track has about `most_events` slices at most:
/// in a long run neighbouring ones are joined, and say how much of their time was busy.
class TraceEventWriter : public SpanObserver {
 public:
  TraceEventWriter(const std::string& path, Hertz clock, int64_t most_events = 50'000);

  /// Before the first span.
  void expect(const RunOutline& outline);
  void on_span(const BusySpan& span) override;
  void transfer_finished(const Copy& copy, Cycles now) override;
  /// The file appears only now.
  void finish();

 private:
  struct Track {
    int id = 0;
    /// A slice is not closed before it is this long.
    Cycles resolution;
    int64_t events = 0;
    /// The open slice, if `busy` is above 0.
    Cycles begin;
    Cycles end;
    Cycles busy;
    size_t layer = 0;
    /// The transfers that have ended in it, by tensor. The next cycle begins a new slice.
    std::map<int, Bytes> moved;
  };

  void extend(Track& track, const BusySpan& span);
  [[nodiscard]] std::string transfer_args(const Track& track) const;
  void close(Track& track);

  OutputFile file_;
  double microseconds_per_cycle_;
  int64_t most_events_;
  /// As JSON strings.
  std::vector<std::string> layer_names_;
  std::vector<std::string> tensor_names_;
  Track layers_;
  PerUnit<Track> units_;
};

}  // namespace tpusim
