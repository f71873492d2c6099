// The chain of commands that decides when a run ends. Each command extends the chain of the command
// that it actually waited for: either the last of its dependencies to finish, or the command ahead
// of it in its unit.
//
//   HBM      |== load 0 ==|== load 1 ==|== load 2 ==|                 |== store ==|
//   arrays                |- block 0 -|  |- block 1 -|
//                                                   |=== block 2 ====|
//
// Only a chain's totals are stored, so host memory grows with the layers and not with the commands.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "models/array/array_model.h"
#include "models/chip/activity.h"
#include "models/chip/command.h"

namespace tpusim {

/// A chain of commands, which accounts for every cycle from the start of the run to `end`.
struct Chain {
  Cycles end;
  /// The index of the layer span that contains `end`, the chain's cycles within that span, and the
  /// index of the segment that holds its earlier cycles, or -1.
  size_t span = 0;
  PerWait<Cycles> cycles;
  int64_t earlier = -1;
};

class CriticalPath {
 public:
  explicit CriticalPath(const ChipSpec& chip);

  /// Books cycles to `layer` from `now` on. Each run of a layer starts a new span.
  void begin_layer(size_t layer, Cycles now) { spans_.push_back({layer, now}); }

  /// The chain of the command that finished last. Any command that starts now was waiting for that
  /// command.
  [[nodiscard]] const Chain& latest() const { return latest_; }

  void launched(Cycles now) { extend(latest_, Wait::Launch, now); }
  /// See LinkObserver::collective_changed().
  void collective_changed(const Collective& collective, int change, Cycles now);
  /// `started` is the value of latest() when the command started. `streaming` is used only for a
  /// Multiply.
  void finished(const Command& command, std::optional<Unit> unit, const Chain& started,
                const PeriodicInterval& streaming, Cycles now);

  /// Divides the chain of the last command among the layers.
  void book(std::vector<Activity>& layers) const;

 private:
  struct LayerSpan {
    size_t layer;
    Cycles begin;
  };
  /// A chain's cycles in one layer span that has ended.
  struct Segment {
    size_t span;
    PerWait<Cycles> cycles;
    int64_t earlier;
  };

  void extend(Chain& chain, Wait wait, Cycles until);
  const Chain& transferred(const Copy& copy, const Chain& started, Cycles now);
  const Chain& multiplied(Chain& arrays, const Chain& started, const PeriodicInterval& streaming,
                          Cycles now);

  Cycles hbm_latency_;
  Cycles shared_latency_;
  /// The cycles from the start of a block on idle arrays until its first operands enter.
  Cycles array_load_;
  std::vector<LayerSpan> spans_{{0, Cycles(0)}};
  std::deque<Segment> segments_;
  Chain latest_;
  // The chain of the transfer that each memory port finished last.
  Chain hbm_;
  Chain shared_reads_;
  Chain shared_writes_;
  /// For each channel, its chain and the number of collectives queued on it.
  std::map<int, std::pair<Chain, int>> links_;
  /// For each core, the chain of the command that each compute unit finished last.
  std::vector<PerUnit<Chain>> compute_units_;
};

}  // namespace tpusim
