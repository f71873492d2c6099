// Everything that a simulation found. Reports read nothing else.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/compiler/mapping/layer_mapping.h"
#include "sim/compiler/memory/footprint.h"
#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"
#include "sim/result/account.h"
#include "sim/result/accuracy.h"
#include "sim/result/energy.h"
#include "sim/result/host.h"
#include "sim/result/job.h"
#include "sim/result/timeline.h"

namespace tpusim {

/// The cost of one layer or of a whole run.
struct Cost {
  Cycles cycles;
  double seconds = 0;
  int64_t macs = 0;
  double flops_per_second = 0;
  double mxu_utilization = 0;
  double mapping_efficiency = 0;
  Bytes hbm_read_bytes;
  Bytes hbm_write_bytes;
  Bytes link_bytes;
  /// The most that VMEM held at once, partial sums included.
  Bytes vmem_peak_bytes;
  PerCause<Cycles> breakdown;
  /// The parts of Cause::Matrix that the useful and the recomputed MACs would take at peak.
  Cycles useful_cycles;
  Cycles recomputation_cycles;
  PerUnit<Cycles> busy;
  MemoryStalls memory_stalls;
  Cycles weight_load;
  double hbm_bytes_per_second = 0;
  double row_hit_rate = 0;
  Accesses accesses;
  PerComponent<double> energy;
  double energy_joules = 0;
  double tflops_per_watt = 0;
  double static_energy_joules = 0;
  double watts = 0;
  /// The part that would save most if it alone were ideal: a unit's name, "launch" or "none".
  std::string bound;
  Cycles bound_saving;

  [[nodiscard]] Cycles padding_cycles() const {
    return breakdown[Cause::Matrix] - useful_cycles - recomputation_cycles;
  }
};

/// How a layer's full-size tile maps onto an array. `rows` and `cols` are the tile's extents along
/// the array's rows and columns, and may span several folds. `groups` is the number of groups that
/// share one fold along the diagonal.
struct ArrayUse {
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t groups = 1;
};

struct LayerResult {
  std::string name;
  std::string op;
  /// The operators that the layer runs, in order.
  std::vector<std::string> members;
  /// The shapes as text: "1x64x56x56 * 64x64x3x3 -> 1x64x56x56".
  std::string shapes;
  /// The tile sizes and loop order that the tiler chose, as text.
  std::string tiling;
  Cost cost;
  Phase phase = Phase::Forward;
  /// The bytes that HBM holds while the layer runs.
  Bytes memory_bytes;
  LayerMapping mapping;
  std::string group;
  /// Zero unless the layer is a matmul or a convolution that runs on the arrays.
  ArrayUse array_use;
};

struct GroupResult {
  std::string name;
  Cost cost;
};

/// The collectives of one kind along the same mesh axes.
struct CollectivesResult {
  std::string kind;
  std::string axis;
  int64_t count = 0;
  Bytes bytes;
  Cycles busy;
  /// Their share of Cause::Interconnect, or of Cause::Host for offloaded tensors.
  Cycles exposed;
};

/// The settings that a run had, whether the user gave them or they were chosen.
struct Setup {
  std::string precision = "bfloat16";
  /// The weights' type. Empty unless they have a type of their own.
  std::string weights;
  /// The optimizer's name. Empty unless the compiler made the training step.
  std::string optimizer;
  /// "inference", "prefill", "decode" or "training".
  std::string phase = "inference";
  /// The context length in tokens, or 0 if the model has no attention.
  int64_t context = 0;
  /// The arguments of an XLA program that were taken for the examples. Empty for other formats.
  std::vector<std::string> inputs;
  int64_t cores = 1;
  /// The number and size of one core's arrays, as text: "2 MXUs of 128x128".
  std::string arrays;
  std::string compiler = "xla";
  /// Whether the vector unit does all of the run's products, since no array takes their type.
  bool multiplies_on_vector = false;
  /// Whether most of the arrays' work is on integers.
  bool is_integer = false;
  /// The name of the off-chip memory.
  std::string memory = "HBM";
  /// Whether the off-chip memory was simulated at the level of DRAM commands.
  bool has_dram_commands = false;

  [[nodiscard]] std::string_view operations() const { return is_integer ? "OP/s" : "FLOP/s"; }
};

struct MemoryResult : Footprint {
  /// HBM's capacity less the runtime's reserve.
  Bytes capacity_bytes;
  bool fits = true;
  int64_t parameters = 0;
  int64_t active_parameters = 0;
  int64_t trainable_parameters = 0;
  /// Whether the step can fit only with recomputation. If `fits` is true the step recomputes;
  /// otherwise the options forbid it to.
  bool needs_remat = false;
  /// For a run that does not fit, the lowest peak among the open choices that were tried, and the
  /// options that gave it. For a run that fits, `least_bytes` is `peak_bytes`.
  Bytes least_bytes;
  std::vector<Setting> least_with;
  HostData host_data;
  /// Not set for a program file, which does not say what its tensors are.
  std::optional<HostMemory> host;

  /// Whether the devices have room for the run, and the host has not.
  [[nodiscard]] bool host_runs_out() const {
    return (fits || needs_remat) && host && !host->fits();
  }

  [[nodiscard]] std::string_view verdict() const {
    return needs_remat ? "fits with recomputation" : (fits ? "fits" : "does not fit");
  }
};

struct Advice {
  std::string change;
  /// The flags that make this change on the command line.
  std::string flags;
  /// Examples a second with the change, over examples a second without it.
  double speedup = 1;
  bool fits = true;
};

/// The cycles that a layer loses because PEs have no useful work while operands enter the arrays.
struct PaddingLoss {
  std::string layer;
  Cycles cycles;
};

/// One of the meshes that `--mesh auto` simulated. The rates are those of all devices.
struct MeshResult {
  Mesh mesh;
  double seconds = 0;
  double examples_per_second = 0;
  double tokens_per_second = 0;
  double mfu = 0;
  Bytes peak_bytes;
  /// The examples that one replica takes at a time, and that all take in a step.
  int64_t batch = 1;
  int64_t global_batch = 1;
  /// The options that were chosen for this mesh.
  std::vector<Setting> recipe;
};

struct Result {
  /// The chip's keys and the options, which together are enough to repeat the run.
  std::vector<Setting> chip;
  std::vector<Setting> options;
  /// The options that the user left open, and that were chosen for this run.
  std::vector<Setting> chosen;

  std::string chip_name;
  std::string workload_name;
  int64_t batch = 1;
  bool training = false;
  Mesh mesh;
  /// The chips along each axis of one slice, as in "4x4x8".
  std::string slice_shape;
  /// The examples in one step of one replica: `batch` times the number of accumulated batches.
  int64_t examples_per_step = 1;
  double examples_per_second = 0;
  double tokens_per_second = 0;
  double peak_flops_per_second = 0;
  /// Zero if memory is ideal.
  double peak_hbm_bytes_per_second = 0;

  /// Whether fast-forward extrapolated any loop iterations instead of simulating them.
  bool fast_forwarded = false;
  Cost total;
  PerPhase<Cost> phases;
  std::vector<LayerResult> layers;
  /// The groups of layers, the costliest first.
  std::vector<GroupResult> groups;
  Setup setup;
  /// The most exposed first.
  std::vector<CollectivesResult> collectives;
  /// For each core, the breakdown of the layers in which it takes part.
  std::vector<PerCause<Cycles>> cores;
  MemoryResult memory;
  Die die;
  std::optional<Accuracy> accuracy;
  /// "eager" or "flash"; empty if the workload has no attention.
  std::string attention;
  /// The cycles of the layers that read or write attention's scores.
  Cycles scores_cycles;
  std::optional<JobEstimate> job;
  std::vector<std::string> warnings;
  Timeline timeline;
  /// add_advice() fills in these two lists. In `advice`, the changes that fit come first, ordered
  /// by speed-up. In `padding_losses`, the largest loss comes first.
  std::vector<Advice> advice;
  std::vector<PaddingLoss> padding_losses;
  /// Under `--mesh auto`, the meshes that were simulated and fit, the fastest first. Otherwise
  /// empty.
  std::vector<MeshResult> meshes;

  /// Model FLOP/s utilization. It is NaN for a run that does not fit, since a real chip could not
  /// run it.
  [[nodiscard]] double mfu() const {
    if (!memory.fits) {
      return std::numeric_limits<double>::quiet_NaN();
    }
    return peak_flops_per_second > 0 ? total.flops_per_second / peak_flops_per_second : 0;
  }

  [[nodiscard]] MeshResult on_all_devices() const {
    const auto replicas = static_cast<double>(mesh.replicas());
    return {mesh,
            total.seconds,
            examples_per_second * replicas,
            tokens_per_second * replicas,
            mfu(),
            memory.peak_bytes,
            batch,
            examples_per_step * mesh.replicas()};
  }
};

}  // namespace tpusim
