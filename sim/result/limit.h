// The words in which reports name the part that limits a run.
#pragma once

#include <string>
#include <string_view>

#include "sim/result/result.h"

namespace tpusim {

/// The cost's `bound` in words, such as "the MXUs" or "HBM latency". `memory` is the name of the
/// chip's off-chip memory.
std::string describe_bound(const Cost& cost, std::string_view memory);

/// "Limited by the MXUs: ideal ones save 41.2%. Memory stalls take 23.0%."
std::string limit_sentence(const Result& result);

}  // namespace tpusim
