#pragma once

#include <string>

#include "sim/result/result.h"

namespace tpusim {

/// What ran, in two lines: the work, and then the hardware and the compiler.
std::pair<std::string, std::string> describe_run(const Result& result);

/// Where the time went, in 80 columns and 23 lines, which leaves one for the prompt.
std::string format_summary(const Result& result);

/// The ranking of `--mesh auto`, after a blank line; or nothing.
std::string format_meshes(const std::vector<MeshResult>& meshes);

}  // namespace tpusim
