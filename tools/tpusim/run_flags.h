// The flags that choose a chip and a workload's options, which several subcommands share.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "sim/config/chip_config.h"
#include "sim/driver/option_table.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {

inline constexpr std::string_view kWorkloadHelp =
    "WORKLOAD is a bundled name (see 'tpusim list'), matmul:MxNxK (MxK times KxN),\n"
    "a YAML trace, StableHLO or HLO text, an ONNX file, a Hugging Face config.json\n"
    "or a SCALE-Sim CSV.\n";

inline constexpr Flag kSetFlag{
    .name = "set",
    .placeholder = "KEY=VALUE",
    .help = "override a chip key; repeatable ('tpusim show --all' lists the keys)",
    .repeatable = true};

inline constexpr Flag kJobsFlag{"jobs", "N", "worker processes (default: one for each usable core)",
                                'j'};

/// --chip, --set and the table of run options, and then the subcommand's own.
std::vector<Flag> run_flags(std::initializer_list<Flag> own = {});

RunRequest read_request(const Arguments& arguments, const std::string& workload);

ChipConfig read_chip(const Arguments& arguments);

RunOptions read_run_options(const Arguments& arguments, const std::string& workload);

}  // namespace tpusim
