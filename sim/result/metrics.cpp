#include "sim/result/metrics.h"

#include <fmt/format.h>

#include <limits>
#include <vector>

#include "sim/result/verdict.h"

namespace tpusim {
namespace {

std::vector<Metric<MemoryResult>> with_categories(std::vector<Metric<MemoryResult>> table) {
  constexpr PerCategory<std::string_view> kDefinitions{{
      "the part of `peak_bytes` that holds parameters, their copies in other types, and constants",
      "the part of `peak_bytes` that holds the optimizer's moments",
      "the part of `peak_bytes` that holds the gradients of parameters",
      "the part of `peak_bytes` that holds the inputs that the host supplies for each step",
      "the part of `peak_bytes` that holds results of the forward pass",
      "the part of `peak_bytes` that holds results of the backward pass, other than the gradients "
      "of parameters",
      "the part of `peak_bytes` that holds the keys and values that attention keeps for later "
      "tokens",
  }};
  for (size_t i = 0; i < kDefinitions.values.size(); ++i) {
    table.push_back(
        {"by_category." + std::string(kCategoryNames.values[i]), "bytes", kDefinitions.values[i],
         [i](const MemoryResult& memory) { return plain(memory.by_category.values[i]); }});
  }
  return table;
}

std::vector<Metric<Die>> make_die_metrics() {
  constexpr PerDiePart<std::string_view> kDefinitions{{
      "the area of the MXUs' multipliers, adders, registers and control",
      "the area of the vector unit's lanes",
      "the area of VMEM and shared on-chip memory, with their ports and banks",
      "the area of the routers of the network on chip",
      "the area of the PHYs and controllers for off-chip memory",
      "the area of the device's share of the links to other chips",
      "the area of each core's control, the interface to the host, and the wires and clocks "
      "between the parts",
  }};
  constexpr PerDiePart<std::string_view> kPowerDefinitions{{
      "the static power of the MXUs",
      "the static power of the vector unit",
      "the static power of VMEM and shared on-chip memory",
      "the static power of the network on chip",
      "the static power of the PHYs and controllers for off-chip memory",
      "the static power of the device's share of the links to other chips",
      "the static power of each core's control, the interface to the host, and the wires and "
      "clocks between the parts",
  }};
  std::vector<Metric<Die>> table{
      {"area.total_mm2", "mm2", "the estimated area of one device", field(&Die::total_mm2)},
      {"reticles", "reticles",
       "the device's area divided by the area of the largest die that can be made",
       field(&Die::reticles)},
      {"supply_volts", "V", "the supply voltage of logic and SRAM",
       [](const Die& die) { return plain(die.supply.volts); }},
      {"static_power.total_watts", "W", "the power that one device draws even when idle",
       field(&Die::total_static_watts)}};
  for (size_t i = 0; i < kDefinitions.values.size(); ++i) {
    const std::string name(kDiePartNames.values[i]);
    table.push_back({"area." + name + "_mm2", "mm2", kDefinitions.values[i],
                     [i](const Die& die) { return plain(die.mm2.values[i]); }});
    table.push_back({"static_power." + name + "_watts", "W", kPowerDefinitions.values[i],
                     [i](const Die& die) { return plain(die.static_watts.values[i]); }});
  }
  return table;
}

constexpr double kNoFigure = std::numeric_limits<double>::quiet_NaN();

template <typename Figure>
auto of_host(Figure figure) {
  return [figure](const Result& result) {
    return result.memory.host ? plain(std::invoke(figure, *result.memory.host)) : kNoFigure;
  };
}

template <typename Value>
auto of_accuracy(Value Accuracy::*member) {
  return [member](const Result& result) {
    return result.accuracy ? plain((*result.accuracy).*member) : kNoFigure;
  };
}

/// Like field(), but the figure is NaN unless `option` was given.
template <typename Given, typename Value>
auto field_if(std::optional<Given> JobOptions::*option, Value JobEstimate::*member) {
  return [option, member](const JobEstimate& job) {
    return job.given.*option ? plain(job.*member) : kNoFigure;
  };
}

template <typename Source>
std::string format_table(const std::string& heading, Metrics<Source> metrics) {
  std::string text = "### " + heading + "\n\n| Key | Unit | Definition |\n|---|---|---|\n";
  for (const Metric<Source>& metric : metrics) {
    text += "| `" + metric.key + "` | " + std::string(metric.unit) + " | " +
            std::string(metric.definition) + " |\n";
  }
  return text;
}

}  // namespace

Metrics<LayerResult> layer_metrics() {
  static const std::vector<Metric<LayerResult>> table{
      {"name", "", "the layer's name in the workload", field(&LayerResult::name)},
      {"op", "", "the layer's main operator", field(&LayerResult::op)},
      {"shapes", "", "the shapes of the layer's operands and result, as text for people to read",
       field(&LayerResult::shapes)},
      {"tiling", "",
       "the tile sizes and loop order that the compiler chose for the layer, as text for people to "
       "read",
       field(&LayerResult::tiling)},
      {"phase", "",
       "the phase that the layer belongs to: `forward`, `backward`, `update` or `exchange`",
       [](const LayerResult& layer) { return plain(std::string(kPhaseNames[layer.phase])); }},
      {"memory_bytes", "bytes", "the bytes that HBM holds while the layer runs",
       field(&LayerResult::memory_bytes)},
  };
  return table;
}

Metrics<MemoryResult> memory_metrics() {
  static const std::vector<Metric<MemoryResult>> table = with_categories({
      {"peak_bytes", "bytes", "the most bytes that HBM holds at once, padding included",
       field(&MemoryResult::peak_bytes)},
      {"unpadded_bytes", "bytes",
       "the size, without padding, of the tensors that HBM holds when it is fullest",
       field(&MemoryResult::unpadded_bytes)},
      {"capacity_bytes", "bytes", "the part of HBM's capacity that a model may use",
       field(&MemoryResult::capacity_bytes)},
      {"fits", "",
       "whether `peak_bytes` is within `capacity_bytes`; a run that does not fit is timed as if it "
       "did",
       field(&MemoryResult::fits)},
      {"verdict", "",
       "whether the run fits in HBM: `fits`, `fits with recomputation` if it fits only that way, "
       "or `does not fit`",
       [](const MemoryResult& memory) { return std::string(memory.verdict()); }},
      {"least_bytes", "bytes",
       "`peak_bytes` or, if the run does not fit, the lowest peak among the settings that were "
       "tried for the options left open",
       field(&MemoryResult::least_bytes)},
      {"parameters", "elements", "the number of the model's learned values, over all devices",
       field(&MemoryResult::parameters)},
      {"active_parameters", "elements",
       "the number of parameters that one token uses: `parameters` less those of the experts that "
       "the token skips",
       field(&MemoryResult::active_parameters)},
      {"trainable_parameters", "elements",
       "the number of parameters that a training step updates; 0 without training",
       field(&MemoryResult::trainable_parameters)},
      {"peak_layer", "", "the layer that runs when HBM is fullest",
       field(&MemoryResult::peak_layer)},
  });
  return table;
}

Metrics<Die> die_metrics() {
  static const std::vector<Metric<Die>> table = make_die_metrics();
  return table;
}

Metrics<LiveTensor> tensor_metrics() {
  static const std::vector<Metric<LiveTensor>> table{
      {"name", "", "the tensor's name", field(&LiveTensor::name)},
      {"layer", "", "the layer that writes the tensor, or else the first layer that reads it",
       field(&LiveTensor::layer)},
      {"category", "", "the tensor's category, which is a key of `memory.by_category`",
       [](const LiveTensor& tensor) {
         return plain(std::string(kCategoryNames[tensor.category]));
       }},
      {"shape", "", "the tensor's type, dimensions, layout and tile, as XLA prints them",
       field(&LiveTensor::shape)},
      {"bytes", "bytes", "the tensor's size in HBM, padding included", field(&LiveTensor::bytes)},
      {"unpadded_bytes", "bytes", "the tensor's size without padding",
       field(&LiveTensor::unpadded_bytes)},
  };
  return table;
}

Metrics<JobEstimate> job_metrics() {
  constexpr auto kExamples = &JobOptions::examples;
  static const std::vector<Metric<JobEstimate>> table{
      {"global_batch", "examples",
       "the examples in one step of all replicas: `examples_per_step` x `replicas`",
       field(&JobEstimate::global_batch)},
      {"steps_per_epoch", "steps",
       "the steps in one epoch: `--examples`, or the examples that `--tokens` amounts to, divided "
       "by `global_batch` and rounded up",
       field_if(kExamples, &JobEstimate::steps_per_epoch)},
      {"epoch_seconds", "s",
       "the time of one epoch: the time of its steps or the time to supply its input, whichever is "
       "longer",
       field_if(kExamples, &JobEstimate::epoch_seconds)},
      {"total_seconds", "s", "the time of the whole job: `epoch_seconds` x `--epochs`",
       field_if(kExamples, &JobEstimate::total_seconds)},
      {"device_hours", "h", "the time of the whole job, in hours, multiplied by `devices`",
       field_if(kExamples, &JobEstimate::device_hours)},
      {"price", "currency",
       "the price of one device for an hour: `--price`, or else the chip's `price.per_hour`; "
       "`null` if neither is given",
       [](const JobEstimate& job) { return job.price ? plain(job.price->per_hour) : kNoFigure; }},
      {"cost", "currency",
       "the cost of the whole job: `device_hours` x `price`; `null` if the run does not fit",
       field(&JobEstimate::cost)},
      {"input_rate", "examples/s",
       "the rate at which examples are supplied: `--input-rate`, or else what the hosts' cores and "
       "links deliver under `--host-time`; if the rate is `null`, the job's times are lower bounds",
       [](const JobEstimate& job) { return job.input_rate ? plain(*job.input_rate) : kNoFigure; }},
      {"needed_input_rate", "examples/s",
       "the lowest `--input-rate` at which the devices never wait for input",
       field(&JobEstimate::needed_input_rate)},
      {"input_bound", "",
       "whether the devices wait for input, because `input_rate` is below `needed_input_rate`",
       field(&JobEstimate::input_bound)},
  };
  return table;
}

Metrics<CollectivesResult> collectives_metrics() {
  static const std::vector<Metric<CollectivesResult>> table{
      {"kind", "", "the kind of collective, such as `all_gather`", field(&CollectivesResult::kind)},
      {"axis", "",
       "the mesh axis along which devices take part in the collective; several axes are joined by "
       "`+`, and `host` marks transfers to and from the host",
       field(&CollectivesResult::axis)},
      {"count", "collectives", "the number of collectives of this kind that run on this axis",
       field(&CollectivesResult::count)},
      {"bytes", "bytes",
       "the bytes that one device sends in all collectives of this kind on this axis",
       field(&CollectivesResult::bytes)},
      {"busy_cycles", "cycles",
       "the cycles in which a collective of this kind is running on this axis, whether or not "
       "other work hides it",
       field(&CollectivesResult::busy)},
      {"exposed_cycles", "cycles",
       "the part of `breakdown.interconnect` (of `breakdown.host` on the axis `host`) that is due "
       "to collectives of this kind on this axis, in proportion to how long the core waited for "
       "them",
       field(&CollectivesResult::exposed)},
  };
  return table;
}

Metrics<MeshResult> mesh_metrics() {
  static const std::vector<Metric<MeshResult>> table{
      {"mesh", "", "the mesh, as `--mesh` takes it",
       [](const MeshResult& one) { return plain(format_mesh(one.mesh)); }},
      {"seconds", "s", "the time of one run on this mesh", field(&MeshResult::seconds)},
      {"examples_per_second", "1/s",
       "the examples that all devices of this mesh process in a second; meshes are ranked by this "
       "rate",
       field(&MeshResult::examples_per_second)},
      {"tokens_per_second", "1/s", "the tokens that all devices of this mesh process in a second",
       field(&MeshResult::tokens_per_second)},
      {"mfu", "", "the model FLOP/s utilization (`mfu`) of the run on this mesh",
       field(&MeshResult::mfu)},
      {"peak_bytes", "bytes", "the most bytes that one device's HBM holds at once on this mesh",
       field(&MeshResult::peak_bytes)},
      {"batch", "examples", "the examples that one replica of this mesh takes at a time",
       field(&MeshResult::batch)},
      {"global_batch", "examples", "the examples that all replicas of this mesh take in one step",
       field(&MeshResult::global_batch)},
      {"flags", "",
       "the flags for the accumulation, checkpoints, offloading and attention that were chosen for "
       "this mesh",
       [](const MeshResult& one) {
         std::vector<std::string> flags;
         for (const Setting& setting : one.recipe) {
           flags.push_back(fmt::format("--{} {}", setting.key, setting_text(setting.value)));
         }
         return plain(fmt::to_string(fmt::join(flags, " ")));
       }},
  };
  return table;
}

Metrics<Result> run_metrics() {
  static const std::vector<Metric<Result>> table{
      {"workload", "", "the workload's name", field(&Result::workload_name)},
      {"batch", "examples", "the examples in one run of the workload", field(&Result::batch)},
      {"training", "", "whether the run is a training step", field(&Result::training)},
      {"replicas", "",
       "the number of replicas, each of which is a set of `tp` devices with examples of its own; "
       "`batch` and the rates of examples and tokens are for one replica",
       [](const Result& result) { return plain(result.mesh.replicas()); }},
      {"devices", "",
       "the number of devices in all slices; other figures outside `slice` and `schedule` are for "
       "one device",
       [](const Result& result) { return plain(result.mesh.devices()); }},
      {"mesh", "", "the number of devices along each mesh axis of one slice, as `--mesh` takes it",
       [](const Result& result) { return plain(format_mesh(result.mesh)); }},
      {"mfu", "",
       "model FLOP/s utilization: the model's FLOP/s, without recomputation, divided by the "
       "devices' peak; `null` if the run does not fit",
       [](const Result& result) { return plain(result.mfu()); }},
      {"accuracy.mean_error", "0 to 1",
       "the simulator's mean error on the measurements of real chips that are nearest to this run "
       "in chip and kind of work; `null` if there are none",
       of_accuracy(&Accuracy::mean_error)},
      {"accuracy.rows", "",
       "the number of measurements behind `accuracy.mean_error`; `null` if there are none",
       of_accuracy(&Accuracy::rows)},
      {"accuracy.tables", "",
       "the tables of measurements behind `accuracy.mean_error`; `null` if there are none",
       of_accuracy(&Accuracy::tables)},
      {"host.peak_bytes", "bytes",
       "the bytes that one host's RAM holds: the sum of `host.model_bytes`, `host.batch_bytes` and "
       "`host.offloaded_bytes`; `null` for a program file",
       of_host(&HostMemory::peak_bytes)},
      {"host.model_bytes", "bytes",
       "the host's RAM that holds parameters: a copy for each of `--processes`, or else one copy "
       "of the parameters on the host's devices",
       of_host(&HostMemory::model_bytes)},
      {"host.batch_bytes", "bytes",
       "the host's RAM that holds input: two batches in flight for each of the host's devices",
       of_host(&HostMemory::batch_bytes)},
      {"host.offloaded_bytes", "bytes",
       "the host's RAM that holds the tensors that its devices move there under `--offload`",
       of_host(&HostMemory::offloaded_bytes)},
      {"host.fits", "", "whether `host.peak_bytes` is within the host's RAM",
       of_host(&HostMemory::fits)},
      {"slice.shape", "chips", "the number of chips along each dimension of the torus",
       field(&Result::slice_shape)},
      {"slice.examples_per_second", "1/s",
       "the examples that all `devices` together process in a second",
       [](const Result& result) { return plain(result.on_all_devices().examples_per_second); }},
      {"slice.tokens_per_second", "1/s",
       "the tokens that all `devices` together process in a second",
       [](const Result& result) { return plain(result.on_all_devices().tokens_per_second); }},
      {"slice.flops_per_second", "FLOP/s", "the throughput of all `devices` together",
       [](const Result& result) {
         return plain(result.total.flops_per_second * static_cast<double>(result.mesh.devices()));
       }},
      {"examples_per_step", "examples",
       "the examples in one step of one replica: `batch` x `--accumulate`",
       field(&Result::examples_per_step)},
      {"examples_per_second", "1/s",
       "the examples that one replica processes in a second: `examples_per_step` / `total.seconds`",
       field(&Result::examples_per_second)},
      {"tokens_per_second", "1/s",
       "the tokens that one replica takes in, or generates when decoding, in a second; 0 unless "
       "the workload is a language model",
       field(&Result::tokens_per_second)},
      {"peak_flops_per_second", "FLOP/s",
       "the throughput of the MXUs when every PE works in every cycle, or the peak of the vector "
       "unit if that unit computes all products",
       field(&Result::peak_flops_per_second)},
      {"peak_hbm_bytes_per_second", "bytes/s", "HBM's peak bandwidth; 0 if memory is ideal",
       field(&Result::peak_hbm_bytes_per_second)},
      {"attention", "",
       "how attention is computed: `eager` or `flash`; empty if the workload has no attention",
       field(&Result::attention)},
      {"setup.precision", "",
       "the run's precision: `--precision` as given or chosen, or else the type of most of the "
       "work",
       [](const Result& result) { return plain(result.setup.precision); }},
      {"setup.optimizer", "",
       "the run's optimizer: `--optimizer` as given or chosen; empty without `--train`",
       [](const Result& result) { return plain(result.setup.optimizer); }},
      {"setup.phase", "", "the kind of run: `inference`, `prefill`, `decode` or `training`",
       [](const Result& result) { return plain(result.setup.phase); }},
      {"setup.context", "tokens", "the context length of attention; 0 if there is no attention",
       [](const Result& result) { return plain(result.setup.context); }},
      {"setup.inputs", "",
       "the arguments of an XLA program that were taken for the examples, with commas between "
       "them; empty for other formats",
       [](const Result& result) {
         return plain(fmt::to_string(fmt::join(result.setup.inputs, ",")));
       }},
      {"setup.compiler", "",
       "the compiler's mode: `xla` if it imitated XLA, `eager` if it imitated PyTorch, and "
       "otherwise `best`",
       [](const Result& result) { return plain(result.setup.compiler); }},
      {"setup.integer", "",
       "whether the MXUs multiply mostly integers, in which case figures in FLOP/s count integer "
       "operations (OP/s)",
       [](const Result& result) { return plain(result.setup.is_integer); }},
      {"fast_forwarded", "",
       "whether steady loop iterations were extrapolated instead of simulated; see `--exact`",
       field(&Result::fast_forwarded)},
      {"limited_by", "",
       "the sentence that opens the summary and says what limits the run, as text for people to "
       "read",
       opening_sentence},
  };
  return table;
}

std::string format_glossary() {
  return format_table("The run", run_metrics()) + "\n" +
         format_table("Cost: `total`, each of `phases` and each of `layers`", cost_metrics()) +
         "\n" + format_table("Each of `layers`, besides its cost", layer_metrics()) + "\n" +
         format_table("`memory`", memory_metrics()) + "\n" +
         format_table("Each of `memory.largest_tensors`", tensor_metrics()) + "\n" +
         format_table("`waterfall`, which adds up to `total.cycles`", waterfall_metrics()) + "\n" +
         format_table("Each of `collectives`", collectives_metrics()) + "\n" +
         format_table("Area and static power", die_metrics()) + "\n" +
         format_table("`schedule`", job_metrics()) + "\n" +
         format_table("Each of `meshes`", mesh_metrics());
}

}  // namespace tpusim
