// Chrome's trace-event JSON, which Perfetto opens.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/driver/simulate.h"
#include "sim/support/output_file.h"

namespace tpusim {

/// Streams one track for the layers, one for each unit, and one for what the first core's arrays
/// wait for. A track has at most about `most_events`
/// slices: in a long run neighbouring slices are merged, and each records its busy cycles.
class TraceEventWriter : public SpanObserver {
 public:
  TraceEventWriter(const std::string& path, Hertz clock, int64_t most_events = 50'000);

  /// Call this before the first span.
  void expect(const RunOutline& outline);
  void on_span(const BusySpan& span) override;
  void transfer_finished(const Copy& copy, Cycles now) override;
  /// Completes the file, which does not appear until then.
  void finish();

 private:
  /// What idle arrays wait for. Without a unit, they wait for the program's launch.
  struct Wait {
    std::optional<Unit> unit;
    int tensor = -1;
    int64_t tile = 0;

    bool operator==(const Wait&) const = default;
  };

  struct Track {
    int id = 0;
    /// The minimum length of a slice.
    Cycles resolution;
    int64_t events = 0;
    /// These four describe the open slice. There is one only if `busy` is above 0.
    Cycles begin;
    Cycles end;
    Cycles busy;
    size_t layer = 0;
    /// The bytes of the transfers that ended in the open slice, by tensor. Once there are any, the
    /// next span starts a new slice.
    std::map<int, Bytes> moved;
    /// On the track of waits: the longest wait in the open slice, and its cycles.
    std::optional<Wait> wait;
    Cycles waited;
  };

  void extend(Track& track, const BusySpan& span, bool is_new = false);
  void add_wait(const BusySpan& span);
  [[nodiscard]] std::string tensor_name(int tensor) const;
  [[nodiscard]] std::string slice_args(const Track& track) const;
  void close(Track& track);

  OutputFile file_;
  double microseconds_per_cycle_;
  int64_t most_events_;
  /// The names, already escaped as JSON strings.
  std::vector<std::string> layer_names_;
  std::vector<std::string> tensor_names_;
  Track layers_;
  PerUnit<Track> units_;
  Track waits_;
  /// The wait of the last span, and how long it has lasted.
  std::optional<Wait> last_wait_;
  Cycles last_waited_;
};

}  // namespace tpusim
