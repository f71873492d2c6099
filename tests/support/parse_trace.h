#pragma once

#include "sim/workload/trace/reader.h"

namespace tpusim {

inline Graph parse_trace(std::string_view text, const std::string& file,
                         const WorkloadOptions& options) {
  return trace::parse(parse_yaml(text, file), file, options);
}

}  // namespace tpusim
