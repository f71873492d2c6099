// The flags that ask for a waveform and narrow it.
#pragma once

#include <string_view>
#include <vector>

#include "sim/report/vcd.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {

/// `help` describes --vcd itself.
std::vector<Flag> vcd_flags(std::string_view help);

/// `pes` is the range of rows, and of columns, if the flags give none. Throws InputError.
VcdOptions read_vcd_options(const Arguments& arguments, const std::string& pes = ":");

}  // namespace tpusim
