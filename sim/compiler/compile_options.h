#pragma once

#include <optional>

#include "sim/compiler/precision.h"

namespace tpusim {

/// The user's choices that the compiler acts on.
struct CompileOptions {
  /// Not set: the workload's own types.
  std::optional<Precision> precision;
  std::optional<MatmulPrecision> matmul_precision;
};

}  // namespace tpusim
