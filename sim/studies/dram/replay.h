// A request trace through the memory alone.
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
  /// From clock 0 to the last data.
  double picoseconds = 0;
  /// From the controller's acceptance of a read to the end of its data. NaN without reads.
  double mean_read_picoseconds = 0;

  [[nodiscard]] int64_t requests() const { return reads + writes; }
};

Replay replay_commands(RequestTrace& trace, const HbmSpec& spec, const DramListener& listener = {});

/// Each request is one transfer, which waits for room in the queues of the channels it touches.
Replay replay_transfers(RequestTrace& trace, const HbmSpec& spec);

std::string format_summary(const Replay& replay, const ChipConfig& chip);
std::string format_json(const Replay& replay, const ChipConfig& chip);

/// The command log is CSV. A field that a command does not carry is empty.
inline constexpr std::string_view kCommandLogHeader =
    "clock,command,channel,group,bank,row,column\n";
std::string format_command(const DramCommand& command);

}  // namespace tpusim
