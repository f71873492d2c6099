#pragma once

#include <string>
#include <string_view>

#include "sim/studies/sweep/sweep.h"

namespace tpusim {

inline constexpr std::string_view kSweepFolder = "configs/sweeps";

/// Reads a bundled sweep by name or a sweep file by path. Throws InputError if a key or a value is
/// bad on its own, if a workload can run at no point, or if there are too many points.
Sweep load_sweep(const std::string& name_or_path);

}  // namespace tpusim
