#pragma once

#include <string>

#include "models/memory/dram/hbm_spec.h"

namespace tpusim {

/// Refuses a geometry or timings that no DRAM can have. Each key must be within its own range.
/// Throws InputError at `place`.
void check_hbm(const HbmSpec& hbm, const std::string& place);

}  // namespace tpusim
