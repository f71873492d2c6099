#pragma once

#include <optional>

#include <memory>
#include "sim/compiler/mapping/layer_mapping.h"
#include "sim/compiler/passes/precision.h"
#include "sim/config/chip_config.h"
#include "sim/graph/mesh.h"

namespace tpusim {

enum class Optimizer : uint8_t { Sgd, Momentum, Adam };

inline constexpr EnumArray<Optimizer, std::string_view, 3> kOptimizerNames{
    {"sgd", "momentum", "adam"}};

enum class AttentionKernel : uint8_t { Eager, Flash };
inline constexpr EnumArray<AttentionKernel, std::string_view, 2> kAttentionNames{
    {"eager", "flash"}};

/// What a repeated block saves for the backward pass, as in MaxText.
enum class Checkpoint : uint8_t { None, Minimal, Qkv, Full };
inline constexpr EnumArray<Checkpoint, std::string_view, 4> kCheckpointNames{
    {"none", "minimal", "qkv", "full"}};

/// The choices that the compiler acts on. Those that the user leaves open are first filled in by
/// sim/driver/defaults.h and sim/driver/planning.h.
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
  /// Whether to recompute as many activations as it takes to fit in HBM.
  std::optional<bool> remat;
  bool sync_batch_norm = false;
  /// Not set: as the chip says.
  std::optional<CompilerMode> compiler;
  /// Not set: as the workload says.
  std::optional<Sparsity> sparsity;
  /// Null if the user pins no layer.
  std::shared_ptr<const MappingFile> mapping;
  /// Not set: eager.
  std::optional<AttentionKernel> attention;
  /// Not set: as `precision` says.
  std::optional<Storage> weights;
  std::optional<Storage> kv_cache;
  /// `trainable`, `lora` and `checkpoint` need `train`. With `trainable` or `lora`, all other
  /// parameters are frozen.
  std::vector<std::string> trainable;
  std::optional<int64_t> lora;
  std::optional<Checkpoint> checkpoint;
  /// The device mesh of one slice. Not set: data parallel over `replicas`, or over the chip's
  /// slice.
  std::optional<Mesh> mesh;
  /// The simulator chooses the mesh (`--mesh auto`).
  bool auto_mesh = false;
  std::optional<int64_t> slices;
  /// The program leaves out no step, however long it is.
  bool exact = false;
};

}  // namespace tpusim
