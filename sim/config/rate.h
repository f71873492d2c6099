// The rate of a multiplier: 0, a whole number, or one over a whole number.
#pragma once

#include <string>
#include <string_view>

#include "sim/config/chip_config.h"

namespace tpusim {

/// Reads "2", "1/8", "0.125", "0" or "none". Throws InputError at `place`.
double parse_rate(std::string_view text, const std::string& place);

/// The setting that parse_rate() reads back as exactly `rate`.
SettingValue print_rate(double rate);

/// The values allowed, in Markdown.
std::string describe_rates();

}  // namespace tpusim
