#include "sim/studies/dram/replay.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <vector>

#include "models/memory/dram/request_port.h"
#include "models/memory/dram/transfer_model.h"

namespace tpusim {
namespace {

double mean(double sum, int64_t count) {
  return count > 0 ? sum / static_cast<double>(count) : std::numeric_limits<double>::quiet_NaN();
}

/// The memory controllers' read and write queues. Each entry is the time at which a burst ends.
class Queues {
 public:
  explicit Queues(const HbmSpec& spec)
      : map_(spec),
        burst_(static_cast<uint64_t>(spec.burst_bytes().count())),
        // A sequential stream keeps two banks in use, so the depth includes two banks' command
        // queues.
        depth_(spec.queue_depth + 2 * spec.bank_queue_depth),
        queues_(static_cast<size_t>(2 * spec.buses())) {}

  /// The earliest time at which every queue that the request needs has room.
  Picoseconds room_for(const TraceRequest& request) {
    Picoseconds room;
    for_each_burst(request, [&](Queue& queue) {
      for (; std::ssize(queue) >= depth_; queue.pop_front()) {
        room = std::max(room, queue.front());
      }
    });
    return room;
  }

  void hold(const TraceRequest& request, Picoseconds until) {
    for_each_burst(request, [&](Queue& queue) { queue.push_back(until); });
  }

 private:
  using Queue = std::deque<Picoseconds>;

  template <typename Visit>
  void for_each_burst(const TraceRequest& request, const Visit& visit) {
    const uint64_t end = request.address + kRequestBytes.count();
    for (uint64_t at = request.address - request.address % burst_; at < end; at += burst_) {
      visit(queues_[static_cast<size_t>(2 * map_.locate(at).channel + (request.write ? 1 : 0))]);
    }
  }

  AddressMap map_;
  uint64_t burst_;
  int64_t depth_;
  std::vector<Queue> queues_;
};

}  // namespace

Replay replay_commands(RequestTrace& trace, const HbmSpec& spec, const DramListener& listener) {
  Replay replay;
  RequestPort port(spec, listener);
  while (const std::optional<TraceRequest> request = trace.next()) {
    ++(request->write ? replay.writes : replay.reads);
    port.offer({request->address, kRequestBytes, request->write, request->clock});
  }
  port.drain();
  const DramStatistics done = port.statistics();
  replay.counts = {.bursts = done.bursts(), .activates = done.activates};
  replay.picoseconds = static_cast<double>(done.last_clock) * spec.clock_picoseconds();
  replay.mean_read_picoseconds =
      mean(static_cast<double>(done.read_latency_sum), done.read_bursts) * spec.clock_picoseconds();
  return replay;
}

Replay replay_transfers(RequestTrace& trace, const HbmSpec& spec) {
  Replay replay;
  TransferModel memory(spec);
  Queues queues(spec);
  Picoseconds now;
  double latency_sum = 0;
  while (const std::optional<TraceRequest> request = trace.next()) {
    ++(request->write ? replay.writes : replay.reads);
    const Picoseconds earliest(
        std::llround(static_cast<double>(request->clock) * spec.clock_picoseconds()));
    now = std::max({now, earliest, queues.room_for(*request)});
    const Picoseconds end =
        memory.serve({.address = request->address, .run = kRequestBytes}, request->write, now);
    queues.hold(*request, end);
    latency_sum += request->write ? 0 : (end - now).real();
    replay.picoseconds = std::max(replay.picoseconds, end.real());
  }
  replay.counts = memory.counts();
  replay.mean_read_picoseconds = mean(latency_sum, replay.reads);
  return replay;
}

}  // namespace tpusim
