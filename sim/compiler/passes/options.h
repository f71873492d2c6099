#pragma once

#include <optional>

#include <memory>
#include "sim/compiler/mapping/layer_mapping.h"
#include "sim/compiler/passes/precision.h"
#include "sim/config/chip_config.h"

namespace tpusim {

enum class Optimizer : uint8_t { Sgd, Momentum, Adam };

inline constexpr EnumArray<Optimizer, std::string_view, 3> kOptimizerNames{
    {"sgd", "momentum", "adam"}};

/// The user's choices that the compiler acts on.
struct CompileOptions {
  /// Not set: the workload's own types.
  std::optional<Precision> precision;
  std::optional<MatmulPrecision> matmul_precision;
  /// A whole training step. The options from `optimizer` to `sync_batch_norm` need it.
  bool train = false;
  /// Devices that each run the workload on examples of their own.
  std::optional<int64_t> replicas;
  /// Not set: momentum.
  std::optional<Optimizer> optimizer;
  /// Batches whose gradients are summed before one update.
  std::optional<int64_t> accumulate;
  /// Recompute as many activations as it takes to fit in HBM.
  bool remat = false;
  bool sync_batch_norm = false;
  /// Not set: as the chip says.
  std::optional<CompilerMode> compiler;
  /// Not set: as the workload says.
  std::optional<Sparsity> sparsity;
  /// Null if the user pins no layer.
  std::shared_ptr<const MappingFile> mapping;
};

}  // namespace tpusim
