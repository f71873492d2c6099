#pragma once

#include <functional>
#include <vector>

#include <set>
#include "models/chip/account.h"
#include "models/chip/critical_path.h"
#include "models/chip/span_observer.h"
#include "models/link/link.h"

namespace tpusim {

/// Gives every cycle to one layer, and within it to one cause for each core and one on the critical
/// path.
class Ledger : public LinkObserver {
 public:
  Ledger(const ChipSpec& chip, std::function<DramCounts()> dram_counts,
         std::vector<SpanObserver*> observers);

  /// Books the cycles up to `now`. Call it before any of the changes below.
  void advance(Cycles now);

  void launched();
  /// From now on cycles are this layer's, in which the first so many cores take part.
  void begin_turn(int layer, int cores);
  /// A command's `chain` is the ledger's own note, which the caller keeps until the command ends.
  void started(const Command& command, Chain& chain);
  void transfer_started(const Command& command, Chain& chain);
  void finished(const Command& command, const Chain& chain);
  /// Operands entered the arrays, during the block that is about to finish.
  void streamed(size_t core, const PeriodicInterval& interval);
  /// These two advance to the present by themselves.
  void collective_changed(const Collective& collective, int change) override;
  void chunk_changed(const Copy& copy, int change) override;
  void vmem_holds(Bytes occupancy);

  Accesses& accesses(int layer) { return activity(static_cast<size_t>(layer)).accesses; }

  /// The layer whose turn it is. Those whose turns are over have all but their critical path.
  [[nodiscard]] size_t layer() const { return layer_; }
  [[nodiscard]] const std::vector<Activity>& booked() const { return booked_; }
  [[nodiscard]] bool is_busy(Unit unit) const { return chip_.in_flight[unit] > 0; }
  [[nodiscard]] bool is_under_way(const Collective& collective) const {
    return collectives_.contains(&collective);
  }
  [[nodiscard]] int64_t collectives_ended() const { return collectives_ended_; }

  std::vector<Activity> take();

 private:
  struct CoreAccount : Account {
    /// The chip's balance when this account was last booked.
    Balance chip_then;
  };

  Activity& activity(size_t layer);
  CoreAccount& settled(size_t core);
  void end_turn();

  Clock clock_;
  Cycles hbm_latency_;
  Cycles shared_latency_;
  std::function<DramCounts()> dram_counts_;
  std::vector<SpanObserver*> observers_;
  DramCounts dram_before_;
  Account chip_;
  std::vector<CoreAccount> cores_;
  CriticalPath path_;
  PeriodicInterval streaming_;
  std::vector<Activity> booked_;
  std::set<const Collective*> collectives_;
  int64_t collectives_ended_ = 0;
  bool launching_ = true;
  // The turn that is running.
  size_t layer_ = 0;
  size_t cores_in_turn_ = 1;
  Cycles turn_began_;
};

}  // namespace tpusim
