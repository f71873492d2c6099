#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "models/array/array_model.h"
#include "models/chip/span_observer.h"
#include "models/link/link.h"

namespace tpusim {

/// Books every cycle to one layer, and counts what the units did in it.
class Ledger : public LinkObserver {
 public:
  Ledger(const ChipSpec& chip, std::function<DramCounts()> dram_counts,
         std::vector<SpanObserver*> observers);

  /// Books the cycles up to `now`. Call it before reporting any of the events below.
  void advance(Cycles now);

  /// Books cycles from now on to `layer`.
  void begin_layer(int layer);
  /// A command has been issued, and keeps its unit busy until it finishes.
  void started(const IssuedCommand& issued);
  /// A copy has been given a DMA slot. Sets its `first_data`.
  void transfer_started(IssuedCommand& issued);
  void finished(const IssuedCommand& issued);
  /// From now on the chip waits for the host to issue a kernel, or no longer does.
  void await_host(bool waits) { in_flight_[Unit::Host] += waits ? 1 : -1; }
  /// From now on the first core's idle arrays wait for this command, or for none if it is null.
  void await(const IssuedCommand* awaited) { awaited_ = awaited; }
  /// Reports the cycles in which the operands of the block that is about to finish entered the
  /// arrays.
  void streamed(size_t core, const PeriodicInterval& interval);
  /// The links' callbacks call advance() themselves.
  void collective_changed(const Collective& collective, CollectiveEvent event) override;
  void chunk_changed(const Copy& copy, int change) override;
  void chunk_sent(Bytes bytes) override { booked_[layer_].link_bytes_sent += bytes.real(); }

  /// The layer to which cycles are being booked. In booked(), layers that have ended are complete.
  [[nodiscard]] size_t layer() const { return layer_; }
  [[nodiscard]] const std::vector<Activity>& booked() const { return booked_; }
  [[nodiscard]] bool is_busy(Unit unit) const { return in_flight_[unit] > 0; }
  [[nodiscard]] bool is_busy_on_first_core(Unit unit) const { return on_first_core_[unit] > 0; }
  [[nodiscard]] bool is_under_way(const Collective& collective) const {
    return collectives_.contains(&collective);
  }
  [[nodiscard]] int64_t collectives_ended() const { return collectives_ended_; }

  std::vector<Activity> take();

 private:
  void book_wait(Activity& layer, Cycles until);
  void note_transfer(const Copy& copy);
  void end_layer();

  Clock clock_;
  Cycles hbm_latency_;
  double hbm_bytes_per_cycle_;
  /// The cycles that a wave takes to load its stationary operand.
  Cycles array_load_;
  std::function<DramCounts()> dram_counts_;
  std::vector<SpanObserver*> observers_;

  Cycles now_;
  size_t layer_ = 0;
  std::vector<Activity> booked_{1};
  DramCounts dram_before_;
  PerUnit<int> in_flight_;
  PerUnit<int> on_first_core_;
  /// When each of the collectives' copies in flight could have its first data, oldest first.
  std::deque<Cycles> chunks_first_data_;
  const IssuedCommand* awaited_ = nullptr;
  /// The bytes of the started HBM transfers that have not been booked as moved. They are booked at
  /// HBM's peak rate, so that no layer shows more than that.
  double hbm_backlog_ = 0;
  /// The cycle after the last in which operands entered the first core's arrays.
  Cycles stream_end_;
  /// The collectives that are queued or running, and the groups of those that are running.
  std::set<const Collective*> collectives_;
  std::vector<size_t> running_groups_;
  int64_t collectives_ended_ = 0;
};

}  // namespace tpusim
