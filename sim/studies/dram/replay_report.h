#pragma once

#include <string>
#include <string_view>

#include "sim/config/chip_config.h"
#include "sim/studies/dram/replay.h"

namespace tpusim {

std::string format_summary(const Replay& replay, const ChipConfig& chip);
std::string format_json(const Replay& replay, const ChipConfig& chip);

/// The command log is CSV. A field that a command does not carry is empty.
inline constexpr std::string_view kCommandLogHeader =
    "clock,command,channel,group,bank,row,column\n";
std::string format_command(const DramCommand& command);

}  // namespace tpusim
