#pragma once

#include <cstdint>

namespace tpusim {

/// Identifies a command while a unit runs it.
using Ticket = int64_t;

/// Where a unit reports the commands that it has finished, always on a clock edge.
class CompletionSink {
 public:
  virtual ~CompletionSink() = default;
  /// A transfer has been given one of the DMA engine's slots.
  virtual void transfer_started(Ticket ticket) = 0;
  virtual void complete(Ticket ticket) = 0;
};

}  // namespace tpusim
