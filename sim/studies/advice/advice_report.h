#pragma once

#include <string>

#include "sim/result/result.h"

namespace tpusim {

/// The result's advice and padding losses, for a terminal. Empty if it has neither.
std::string format_advice(const Result& result);

}  // namespace tpusim
