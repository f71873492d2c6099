// The command-level DRAM model, driven by one in-order stream of requests, without SystemC.
#pragma once

#include <cstdint>
#include <vector>

#include "models/memory/dram/burst_cursor.h"
#include "models/memory/dram/command.h"
#include "models/memory/dram/statistics.h"

namespace tpusim {

class ChannelController;

struct DramRequest {
  uint64_t address = 0;
  Bytes bytes{64};
  bool write = false;
  /// In memory clocks.
  int64_t earliest = 0;
};

class RequestPort {
 public:
  /// A listener is told of every refresh, so with a listener the host's time for an idle span grows
  /// with the span's length.
  explicit RequestPort(const HbmSpec& spec, const DramListener& listener = {});
  ~RequestPort();

  /// Queues every burst that the request touches, no earlier than the previous request, and waits
  /// whenever a queue is full.
  void offer(const DramRequest& request);

  /// Serves all queued bursts. Later requests start after the last data of those bursts.
  void drain();

  /// The statistics are complete only after drain().
  [[nodiscard]] DramStatistics statistics() const;

 private:
  BurstCursor cursor_;
  std::vector<ChannelController> channels_;
  int64_t now_ = 0;
};

}  // namespace tpusim
