// What became of a point, as one line of text: all of a SweepPoint but its workload and values.
#pragma once

#include <string>
#include <string_view>

#include "sim/studies/sweep/report/sweep_result.h"

namespace tpusim {

/// Numbers keep every bit, and text is made printable. There is no line end.
std::string encode_outcome(const SweepPoint& point);

/// Whether the line has the fields that decode_outcome needs.
bool is_outcome(std::string_view line);
SweepPoint decode_outcome(std::string_view line);

}  // namespace tpusim
