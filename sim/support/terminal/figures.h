// Numbers rounded for people to read. Files do not use these functions, and keep every digit.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "models/base/units.h"

namespace tpusim {

/// "4,089,184,256".
std::string format_count(int64_t count);

/// "1 step", "4,096 steps".
std::string counted(int64_t count, std::string_view noun);

/// At least three significant digits, and no exponent: "0.0123", "45.6", "7,890".
std::string format_real(double value);

/// With an SI prefix from kilo up: "450 GB/s".
std::string format_si(double value, std::string_view unit);

/// "48.7 MiB", or "unlimited".
std::string format_size(Bytes bytes);

/// "12.3 us", "1.23 ms", "5.00 min".
std::string format_duration(double seconds);

/// "10.0 mJ".
std::string format_energy(double joules);

/// "12.3%". A fraction above zero never reads as "0.0%".
std::string format_percent(double fraction);

/// A bar of 20 characters, filled to the fraction: "######.............." for 0.3.
std::string format_bar(double fraction);

}  // namespace tpusim
