#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "models/chip/account.h"
#include "models/chip/critical_path.h"
#include "models/chip/span_observer.h"
#include "models/link/link.h"

namespace tpusim {

/// Books every cycle to one layer. Within the layer, the cycle gets one cause for each core, and
/// one on the critical path.
class Ledger : public LinkObserver {
 public:
  /// The ledger's record of a command in flight, which the caller stores until the command ends.
  struct Entry {
    std::optional<Unit> unit;
    Chain chain;
  };

  Ledger(const ChipSpec& chip, std::function<DramCounts()> dram_counts,
         std::vector<SpanObserver*> observers);

  /// Books the cycles up to `now`. Call it before reporting any of the events below.
  void advance(Cycles now);

  void launched();
  /// Books cycles from now on to `layer`, which runs on cores 0 to `cores` - 1.
  void begin_layer(int layer, int cores);
  /// A command has been issued, and keeps `unit` busy until it finishes.
  void started(const Command& command, std::optional<Unit> unit, Entry& entry);
  void transfer_started(const Command& command, Entry& entry);
  void finished(const Command& command, const Entry& entry);
  /// Reports the cycles in which the operands of the block that is about to finish entered the
  /// arrays.
  void streamed(size_t core, const PeriodicInterval& interval);
  /// The links' two callbacks call advance() themselves.
  void collective_changed(const Collective& collective, int change) override;
  void chunk_changed(const Copy& copy, int change) override;

  /// The layer to which cycles are being booked. In booked(), layers that have ended are complete
  /// except for their critical path.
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
    /// The whole chip's totals when this account was last brought up to date.
    CycleTotals chip_at_last_update;
  };

  Activity& activity(size_t layer);
  CoreAccount& updated_account(size_t core);
  void end_layer();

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
  // The layer to which cycles are being booked.
  size_t layer_ = 0;
  size_t active_cores_ = 1;
  Cycles layer_began_;
};

}  // namespace tpusim
