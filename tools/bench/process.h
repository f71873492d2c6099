// The tpusim program as a child of a benchmark.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace tpusim {

/// Standard output is discarded. Nothing if the program could not start.
std::optional<pid_t> start_tpusim(std::vector<std::string> arguments);

}  // namespace tpusim
