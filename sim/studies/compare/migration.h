#pragma once

#include <cstdint>

#include "sim/studies/compare/saved_result.h"

namespace tpusim {

/// Converts the figures of a result that was saved in `format` to their present meanings.
void migrate(SavedResult& result, int64_t format);

}  // namespace tpusim
