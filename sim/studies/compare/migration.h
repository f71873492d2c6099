#pragma once

#include <cstdint>

#include "sim/studies/compare/saved_result.h"

namespace tpusim {

/// Gives the figures of a result that was saved in `format` the meanings that they have now.
void migrate(SavedResult& result, int64_t format);

}  // namespace tpusim
