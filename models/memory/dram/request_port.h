// The command-level memory behind one in-order stream of requests, without SystemC.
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
  /// A listener hears every refresh, so with one an idle span takes time in proportion to it.
  explicit RequestPort(const HbmSpec& spec, const DramListener& listener = {});
  ~RequestPort();

  /// Queues every burst that the request touches, no earlier than the request before it, and waits
  /// wherever a queue is full.
  void offer(const DramRequest& request);

  /// Serves all that is queued. Later requests come after its last data.
  void drain();

  /// Complete after drain().
  [[nodiscard]] DramStatistics statistics() const;

 private:
  BurstCursor cursor_;
  std::vector<ChannelController> channels_;
  int64_t now_ = 0;
};

}  // namespace tpusim
