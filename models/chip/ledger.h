#pragma once

#include <functional>
#include <vector>

#include "models/chip/activity.h"
#include "models/chip/command.h"
#include "models/chip/feed_union.h"
#include "models/chip/span_observer.h"

namespace tpusim {

/// Gives every cycle to one layer and one cause, from the commands in flight during it.
class Ledger {
 public:
  /// `transfer_latency` runs from a transfer's start to its first data, on an idle memory.
  Ledger(Cycles transfer_latency, std::function<DramCounts()> dram_counts,
         std::vector<SpanObserver*> observers)
      : transfer_latency_(transfer_latency),
        dram_counts_(std::move(dram_counts)),
        observers_(std::move(observers)) {}

  /// Books the cycles up to `now`. Call it before any of the changes below.
  void advance(Cycles now);

  void started(const Command& command);
  void transfer_started(const Command& command);
  void finished(const Command& command);
  /// Operands entered the arrays, during a block that has started and not yet finished.
  void streamed(size_t core, const PeriodicInterval& interval);
  /// The links are busy while they have any, awaited or not.
  void sends_queued(int change) { in_flight_[Unit::Link] += change; }
  void vmem_holds(Bytes occupancy);

  /// The counts of the layer that is running.
  Accesses& accesses() { return current().accesses; }

  /// By layer.
  std::vector<Activity> take();

 private:
  struct Transfer {
    const Command* command;
    Cycles first_data;
  };

  void book_memory_stall(Cycles from, Cycles to);
  void close_layer();
  Activity& current() { return layers_[layer_]; }
  [[nodiscard]] Cause cause() const;

  Cycles transfer_latency_;
  std::function<DramCounts()> dram_counts_;
  std::vector<SpanObserver*> observers_;
  DramCounts dram_before_;
  FeedUnion feeds_;
  /// Oldest first.
  std::vector<Transfer> transfers_;
  std::vector<Activity> layers_{1};
  size_t layer_ = 0;
  Cycles booked_;
  bool launching_ = false;
  PerUnit<int> in_flight_;
};

}  // namespace tpusim
