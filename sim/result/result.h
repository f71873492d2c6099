// All that a simulation found. Reports read nothing else.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/chip/activity.h"
#include "sim/compiler/mapping/layer_mapping.h"
#include "sim/compiler/memory/footprint.h"
#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"
#include "sim/result/energy.h"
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
  PerWait<Cycles> critical_path;
  PerUnit<Cycles> busy;
  MemoryStalls memory_stalls;
  double hbm_bytes_per_second = 0;
  double row_hit_rate = 0;
  Accesses accesses;
  PerComponent<double> energy;
  double energy_joules = 0;
  double tflops_per_watt = 0;
  double static_energy_joules = 0;
  double watts = 0;
  /// The name of the unit with the most of the critical path, or "launch".
  std::string bound;
};

/// How a layer's usual tile lies on an array: its lengths along the rows and the columns, which may
/// take several folds, and the groups that share a fold along the diagonal.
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
  /// For people: "1x64x56x56 * 64x64x3x3 -> 1x64x56x56".
  std::string shapes;
  /// For people: the block sizes and loop order that the tiler chose.
  std::string tiling;
  Cost cost;
  Phase phase = Phase::Forward;
  /// What HBM holds while the layer runs.
  Bytes memory_bytes;
  LayerMapping mapping;
  std::string group;
  /// Zero unless it is a matmul or a convolution on the arrays.
  ArrayUse array_use;
};

struct GroupResult {
  std::string name;
  Cost cost;
};

/// What ran.
struct Setup {
  std::string precision = "bfloat16";
  /// Empty unless they have a type of their own.
  std::string weights;
  /// Empty unless the compiler made the training step.
  std::string optimizer;
  /// "inference", "prefill", "decode" or "training".
  std::string phase = "inference";
  /// In tokens; 0 without attention.
  int64_t context = 0;
  int64_t cores = 1;
  /// Of each core, in words: their number and size.
  std::string arrays;
  std::string compiler = "xla";
  /// The arrays multiply mostly integers.
  bool is_integer = false;
  /// What the off-chip memory is called.
  std::string memory = "HBM";
  /// That memory was simulated command by command.
  bool has_dram_commands = false;

  [[nodiscard]] std::string_view operations() const { return is_integer ? "OP/s" : "FLOP/s"; }
};

struct MemoryResult : Footprint {
  /// HBM less the runtime's reserve.
  Bytes capacity_bytes;
  bool fits = true;
  int64_t parameters = 0;
  int64_t active_parameters = 0;
  int64_t trainable_parameters = 0;
  /// The step fits only with recomputation. It has that if it `fits`, and otherwise the options
  /// rule it out.
  bool needs_remat = false;
  /// If it does not fit: the lowest peak that any choice which was left open gave, and the options
  /// that gave it. Otherwise `peak_bytes`.
  Bytes least_bytes;
  std::vector<Setting> least_with;

  [[nodiscard]] std::string_view verdict() const {
    return needs_remat ? "fits with recomputation" : (fits ? "fits" : "does not fit");
  }
};

struct Advice {
  std::string change;
  /// What to add to the command.
  std::string flags;
  /// In examples a second.
  double speedup = 1;
  bool fits = true;
};

/// Cycles in which operands entered the arrays and met PEs with nothing useful to do.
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
};

struct Result {
  /// Complete enough to repeat the run.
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
  /// On one replica: `batch` times the batches that are accumulated.
  int64_t examples_per_step = 1;
  double examples_per_second = 0;
  double tokens_per_second = 0;
  double peak_flops_per_second = 0;
  /// Zero if memory is ideal.
  double peak_hbm_bytes_per_second = 0;

  /// Repeats were booked without being simulated.
  bool fast_forwarded = false;
  Cost total;
  PerPhase<Cost> phases;
  std::vector<LayerResult> layers;
  /// The costliest first.
  std::vector<GroupResult> groups;
  Setup setup;
  /// Each core's own breakdown, over the layers that it takes part in.
  std::vector<PerCause<Cycles>> cores;
  MemoryResult memory;
  Die die;
  /// "eager" or "flash"; empty if the workload has no attention.
  std::string attention;
  /// Of the layers that read or write attention's scores.
  Cycles scores_cycles;
  std::optional<JobEstimate> job;
  std::vector<std::string> warnings;
  Timeline timeline;
  /// Only from add_advice(). Best first among the changes that fit; the largest loss first.
  std::vector<Advice> advice;
  std::vector<PaddingLoss> padding_losses;
  /// Only under `--mesh auto`: those that fit, the fastest first.
  std::vector<MeshResult> meshes;

  /// NaN for a run that does not fit, and so would not run.
  [[nodiscard]] double mfu() const {
    if (!memory.fits) {
      return std::numeric_limits<double>::quiet_NaN();
    }
    return peak_flops_per_second > 0 ? total.flops_per_second / peak_flops_per_second : 0;
  }

  [[nodiscard]] MeshResult on_all_devices() const {
    const auto replicas = static_cast<double>(mesh.replicas());
    return {mesh,  total.seconds,    examples_per_second * replicas, tokens_per_second * replicas,
            mfu(), memory.peak_bytes};
  }
};

}  // namespace tpusim
