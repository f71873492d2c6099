// Replays a trace of requests through the memory alone.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "models/memory/dram/command.h"
#include "models/memory/dram/dram_counts.h"
#include "sim/config/chip_config.h"
#include "sim/studies/dram/request_trace.h"

namespace tpusim {

struct Replay {
  int64_t reads = 0;
  int64_t writes = 0;
  DramCounts counts;
  /// The time from clock 0 to the end of the last data.
  double picoseconds = 0;
  /// The mean time from the controller's acceptance of a read to the end of its data. NaN if there
  /// are no reads.
  double mean_read_picoseconds = 0;

  [[nodiscard]] int64_t requests() const { return reads + writes; }
};

Replay replay_commands(RequestTrace& trace, const HbmSpec& spec, const DramListener& listener = {});

/// Replays on the transfer model. Each request is one transfer, which waits for room in the queues
/// of the channels that it touches.
Replay replay_transfers(RequestTrace& trace, const HbmSpec& spec);

std::string format_summary(const Replay& replay, const ChipConfig& chip);
std::string format_json(const Replay& replay, const ChipConfig& chip);

/// The command log is CSV. A field that a command does not carry is empty.
inline constexpr std::string_view kCommandLogHeader =
    "clock,command,channel,group,bank,row,column\n";
std::string format_command(const DramCommand& command);

}  // namespace tpusim
