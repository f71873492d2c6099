#pragma once

#include <memory>
#include <optional>
#include <set>

#include "sim/compiler/mapping/layer_mapping.h"
#include "sim/compiler/passes/precision.h"
#include "sim/config/chip_config.h"
#include "sim/graph/mesh.h"

namespace tpusim {

enum class Optimizer : uint8_t { Sgd, Momentum, Adam, Adafactor };

inline constexpr EnumArray<Optimizer, std::string_view, 4> kOptimizerNames{
    {"sgd", "momentum", "adam", "adafactor"}};

enum class AttentionKernel : uint8_t { Eager, Flash };
inline constexpr EnumArray<AttentionKernel, std::string_view, 2> kAttentionNames{
    {"eager", "flash"}};

/// What a repeated block saves for the backward pass, as in MaxText.
enum class Checkpoint : uint8_t { None, Minimal, Qkv, Full };
inline constexpr EnumArray<Checkpoint, std::string_view, 4> kCheckpointNames{
    {"none", "minimal", "qkv", "full"}};

/// What can wait in the host's RAM.
enum class Offload : uint8_t { Activations, Optimizer };
inline constexpr EnumArray<Offload, std::string_view, 2> kOffloadNames{
    {"activations", "optimizer"}};

/// What a run's time covers: a step of a running loop; a program alone, with the first copies of
/// its code and its weights; or only the kernels, without the launch.
enum class Timing : uint8_t { Loop, Lone, Kernel };
inline constexpr EnumArray<Timing, std::string_view, 3> kTimingNames{{"loop", "lone", "kernel"}};

inline constexpr int64_t kMaxAccumulate = 4096;

/// The choices that the compiler acts on. sim/driver/defaults.h and sim/driver/planning.h first
/// fill in the choices that the user leaves open.
struct CompileOptions {
  /// If no precision is set, tensors keep the types that the workload gives them.
  std::optional<Precision> precision;
  std::optional<MatmulPrecision> matmul_precision;
  /// Compiles a whole training step. `optimizer`, `accumulate`, `remat` and `sync_batch_norm` apply
  /// only to training.
  bool train = false;
  /// Devices that each run the workload on examples of their own.
  std::optional<int64_t> replicas;
  /// The default optimizer is momentum.
  std::optional<Optimizer> optimizer;
  /// Batches whose gradients are summed before one update.
  std::optional<int64_t> accumulate;
  /// Whether to recompute as many activations as it takes to fit in HBM.
  std::optional<bool> remat;
  bool sync_batch_norm = false;
  /// The default mode is the chip's `compiler.mode`.
  std::optional<CompilerMode> compiler;
  /// If no sparsity is set, the weights keep the sparsity that the workload gives them.
  std::optional<Sparsity> sparsity;
  /// The mappings that the user pinned for layers, or null if there are none.
  std::shared_ptr<const MappingFile> mapping;
  /// The default attention kernel is eager.
  std::optional<AttentionKernel> attention;
  /// The storage types of the weights and the KV cache. By default they follow `precision`.
  std::optional<Storage> weights;
  std::optional<Storage> kv_cache;
  /// `trainable`, `lora` and `checkpoint` need `train`. With `trainable` or `lora`, all other
  /// parameters are frozen.
  std::vector<std::string> trainable;
  std::optional<int64_t> lora;
  std::optional<Checkpoint> checkpoint;
  std::optional<std::set<Offload>> offload;
  /// Each expert takes exactly this many times its even share of the rows. If it is not set, each
  /// takes all that are routed to it.
  std::optional<double> capacity_factor;
  /// The device mesh of one slice. Not set: data parallel over `replicas`, or over the chip's
  /// slice.
  std::optional<Mesh> mesh;
  /// The simulator chooses the mesh (`--mesh auto`).
  bool auto_mesh = false;
  std::optional<int64_t> slices;
  /// The program contains every step, with no short cut through long runs.
  bool exact = false;
  /// The default is Loop.
  std::optional<Timing> timing;

  bool operator==(const CompileOptions&) const = default;
};

}  // namespace tpusim
