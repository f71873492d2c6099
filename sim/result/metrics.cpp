#include "sim/result/metrics.h"

#include <fmt/format.h>

#include <limits>
#include <vector>

#include "sim/result/verdict.h"

namespace tpusim {
namespace {

std::vector<Metric<MemoryResult>> with_categories(std::vector<Metric<MemoryResult>> table) {
  constexpr PerCategory<std::string_view> kDefinitions{{
      "the part of `peak_bytes` that is parameters, their copies in other types, and constants",
      "the optimizer's moments",
      "the gradients of parameters",
      "the inputs that the host supplies for each step",
      "results of the forward pass",
      "results of the backward pass, other than the gradients of parameters",
      "the keys and values that attention keeps for later tokens",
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
      "the arrays' multipliers, adders, registers and control",
      "the vector unit's lanes",
      "VMEM and shared on-chip memory, with their ports and banks",
      "the routers of the network between cores",
      "the PHYs and controllers for off-chip memory",
      "the device's share of the links to other chips",
      "each core's control, the host's interface, wires and clocks between the parts",
  }};
  std::vector<Metric<Die>> table{
      {"area.total_mm2", "mm2", "an estimate for one device", field(&Die::total_mm2)},
      {"reticles", "reticles", "the area over the largest that one die can have",
       field(&Die::reticles)},
      {"supply_volts", "V", "the voltage of logic and SRAM",
       [](const Die& die) { return plain(die.supply.volts); }},
      {"static_power.total_watts", "W", "the power that one device draws even when idle",
       field(&Die::total_static_watts)}};
  for (size_t i = 0; i < kDefinitions.values.size(); ++i) {
    const std::string name(kDiePartNames.values[i]);
    table.push_back({"area." + name + "_mm2", "mm2", kDefinitions.values[i],
                     [i](const Die& die) { return plain(die.mm2.values[i]); }});
    table.push_back({"static_power." + name + "_watts", "W",
                     "the static power of the part in the row above",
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
      {"shapes", "", "the shapes of its operands and result, for people to read",
       field(&LayerResult::shapes)},
      {"tiling", "", "the block sizes and loop order that the tiler chose, for people to read",
       field(&LayerResult::tiling)},
      {"phase", "", "`forward`, `backward`, `update` or `exchange`",
       [](const LayerResult& layer) { return plain(std::string(kPhaseNames[layer.phase])); }},
      {"memory_bytes", "bytes", "what HBM holds while the layer runs",
       field(&LayerResult::memory_bytes)},
  };
  return table;
}

Metrics<MemoryResult> memory_metrics() {
  static const std::vector<Metric<MemoryResult>> table = with_categories({
      {"peak_bytes", "bytes", "the most that HBM holds at once, padding included",
       field(&MemoryResult::peak_bytes)},
      {"unpadded_bytes", "bytes", "the size of the tensors at the peak, without padding",
       field(&MemoryResult::unpadded_bytes)},
      {"capacity_bytes", "bytes", "the HBM that a model may use",
       field(&MemoryResult::capacity_bytes)},
      {"fits", "",
       "whether the peak is within the capacity; a run that does not fit is timed as if it did",
       field(&MemoryResult::fits)},
      {"verdict", "",
       "`fits` as it is, `fits with recomputation` only, or `does not fit` either way",
       [](const MemoryResult& memory) { return std::string(memory.verdict()); }},
      {"least_bytes", "bytes",
       "`peak_bytes` or, if the run does not fit, the least among the open choices that were tried",
       field(&MemoryResult::least_bytes)},
      {"parameters", "elements", "the model's learned values, on all devices",
       field(&MemoryResult::parameters)},
      {"active_parameters", "elements", "`parameters` less the experts that a token does not use",
       field(&MemoryResult::active_parameters)},
      {"trainable_parameters", "elements",
       "the parameters that a training step updates; 0 without training",
       field(&MemoryResult::trainable_parameters)},
      {"peak_layer", "", "the layer that runs at the peak", field(&MemoryResult::peak_layer)},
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
      {"layer", "", "the layer that writes it, or else the first that reads it",
       field(&LiveTensor::layer)},
      {"category", "", "a key of `memory.by_category`",
       [](const LiveTensor& tensor) {
         return plain(std::string(kCategoryNames[tensor.category]));
       }},
      {"shape", "", "its type, dimensions, layout and tile, as XLA prints them",
       field(&LiveTensor::shape)},
      {"bytes", "bytes", "its size in HBM, padding included", field(&LiveTensor::bytes)},
      {"unpadded_bytes", "bytes", "its size without padding", field(&LiveTensor::unpadded_bytes)},
  };
  return table;
}

Metrics<JobEstimate> job_metrics() {
  constexpr auto kExamples = &JobOptions::examples;
  static const std::vector<Metric<JobEstimate>> table{
      {"global_batch", "examples", "`examples_per_step` x `replicas`",
       field(&JobEstimate::global_batch)},
      {"steps_per_epoch", "steps",
       "`--examples`, or those that `--tokens` come to, over the global batch, rounded up",
       field_if(kExamples, &JobEstimate::steps_per_epoch)},
      {"epoch_seconds", "s", "the longer of the steps' time and the input's",
       field_if(kExamples, &JobEstimate::epoch_seconds)},
      {"total_seconds", "s", "`epoch_seconds` x `--epochs`",
       field_if(kExamples, &JobEstimate::total_seconds)},
      {"device_hours", "h", "the total time x `devices`",
       field_if(kExamples, &JobEstimate::device_hours)},
      {"price", "currency",
       "of one device for an hour: `--price`, or else the chip's; `null` if neither has one",
       [](const JobEstimate& job) { return job.price ? plain(job.price->per_hour) : kNoFigure; }},
      {"cost", "currency", "`device_hours` x `price`; `null` if the run does not fit",
       field(&JobEstimate::cost)},
      {"input_rate", "examples/s",
       "`--input-rate`, or else what the hosts' cores and links deliver under `--host-time`; if it "
       "is `null`, the times are floors",
       [](const JobEstimate& job) { return job.input_rate ? plain(*job.input_rate) : kNoFigure; }},
      {"needed_input_rate", "examples/s",
       "the least `--input-rate` at which the devices never wait",
       field(&JobEstimate::needed_input_rate)},
      {"input_bound", "", "whether `input_rate` is below `needed_input_rate`",
       field(&JobEstimate::input_bound)},
  };
  return table;
}

Metrics<CollectivesResult> collectives_metrics() {
  static const std::vector<Metric<CollectivesResult>> table{
      {"kind", "", "the operator, such as `all_gather`", field(&CollectivesResult::kind)},
      {"axis", "",
       "the mesh axis along which the devices take part, several joined by `+`, or `host`",
       field(&CollectivesResult::axis)},
      {"count", "collectives", "how many of them run", field(&CollectivesResult::count)},
      {"bytes", "bytes", "what one device sends in all of them", field(&CollectivesResult::bytes)},
      {"busy_cycles", "cycles", "the time in which one of them is running, hidden or not",
       field(&CollectivesResult::busy)},
      {"exposed_cycles", "cycles",
       "their part of `breakdown.interconnect`, or of `breakdown.host` on the axis `host`, in "
       "proportion to how long the core waited for them",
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
       "the rate of all devices together, by which the meshes are ranked",
       field(&MeshResult::examples_per_second)},
      {"tokens_per_second", "1/s", "the rate of all devices together",
       field(&MeshResult::tokens_per_second)},
      {"mfu", "", "the run's `mfu` on this mesh", field(&MeshResult::mfu)},
      {"peak_bytes", "bytes", "the most that one device's HBM holds at once",
       field(&MeshResult::peak_bytes)},
      {"batch", "examples", "those that one replica takes at a time", field(&MeshResult::batch)},
      {"global_batch", "examples", "those of all replicas in a step",
       field(&MeshResult::global_batch)},
      {"flags", "",
       "the accumulation, checkpoints, offloading and attention that were chosen for this mesh",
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
       "groups of `tp` devices, each with examples of its own; `batch` and the rates of examples "
       "and tokens are for one replica",
       [](const Result& result) { return plain(result.mesh.replicas()); }},
      {"devices", "",
       "the devices in all slices; other figures outside `slice` and `schedule` are for one device",
       [](const Result& result) { return plain(result.mesh.devices()); }},
      {"mesh", "", "the devices along each axis of one slice, as `--mesh` takes them",
       [](const Result& result) { return plain(format_mesh(result.mesh)); }},
      {"mfu", "",
       "the model's FLOP/s, without recomputation, over the devices' peak; `null` if the run does "
       "not fit",
       [](const Result& result) { return plain(result.mfu()); }},
      {"accuracy.mean_error", "0 to 1",
       "the mean error on the measurements that are nearest in chip and kind of work; `null` if "
       "there are none",
       of_accuracy(&Accuracy::mean_error)},
      {"accuracy.rows", "", "the number of those measurements, or `null`",
       of_accuracy(&Accuracy::rows)},
      {"accuracy.tables", "", "the tables that have them, or `null`",
       of_accuracy(&Accuracy::tables)},
      {"host.peak_bytes", "bytes",
       "what one host's RAM holds: `host.model_bytes`, `host.batch_bytes` and "
       "`host.offloaded_bytes`; `null` for a program file",
       of_host(&HostMemory::peak_bytes)},
      {"host.model_bytes", "bytes",
       "a copy of the parameters for each of `--processes`, or else one copy of those on the "
       "host's devices",
       of_host(&HostMemory::model_bytes)},
      {"host.batch_bytes", "bytes", "two batches in flight for each of the host's devices",
       of_host(&HostMemory::batch_bytes)},
      {"host.offloaded_bytes", "bytes", "what the host's devices keep there under `--offload`",
       of_host(&HostMemory::offloaded_bytes)},
      {"host.fits", "", "whether `host.peak_bytes` is within the host's RAM",
       of_host(&HostMemory::fits)},
      {"slice.shape", "chips", "the chips along each axis of the torus",
       field(&Result::slice_shape)},
      {"slice.examples_per_second", "1/s", "the examples that all `devices` process together",
       [](const Result& result) { return plain(result.on_all_devices().examples_per_second); }},
      {"slice.tokens_per_second", "1/s", "the tokens that all `devices` process together",
       [](const Result& result) { return plain(result.on_all_devices().tokens_per_second); }},
      {"slice.flops_per_second", "FLOP/s", "the throughput of all `devices` together",
       [](const Result& result) {
         return plain(result.total.flops_per_second * static_cast<double>(result.mesh.devices()));
       }},
      {"examples_per_step", "examples", "`batch` x `--accumulate`",
       field(&Result::examples_per_step)},
      {"examples_per_second", "1/s", "`examples_per_step` / `total.seconds`",
       field(&Result::examples_per_second)},
      {"tokens_per_second", "1/s",
       "tokens taken in, or generated when decoding; 0 unless it is a language model",
       field(&Result::tokens_per_second)},
      {"peak_flops_per_second", "FLOP/s",
       "what the MXUs do when every PE works in every cycle, or the vector unit if it does all of "
       "the products",
       field(&Result::peak_flops_per_second)},
      {"peak_hbm_bytes_per_second", "bytes/s", "HBM's peak bandwidth; 0 if memory is ideal",
       field(&Result::peak_hbm_bytes_per_second)},
      {"attention", "", "`eager` or `flash`; empty if the workload has no attention",
       field(&Result::attention)},
      {"setup.precision", "",
       "`--precision` as given or chosen, or else the type of most of the work",
       [](const Result& result) { return plain(result.setup.precision); }},
      {"setup.optimizer", "", "`--optimizer` as given or chosen; empty without `--train`",
       [](const Result& result) { return plain(result.setup.optimizer); }},
      {"setup.phase", "", "`inference`, `prefill`, `decode` or `training`",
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
       "`xla` if the compiler imitated XLA, `eager` if it imitated PyTorch, and otherwise `best`",
       [](const Result& result) { return plain(result.setup.compiler); }},
      {"setup.integer", "", "whether the arrays multiply mostly integers, so that FLOP/s are OP/s",
       [](const Result& result) { return plain(result.setup.is_integer); }},
      {"fast_forwarded", "",
       "whether steady loop iterations were extrapolated instead of simulated; see `--exact`",
       field(&Result::fast_forwarded)},
      {"limited_by", "", "the sentence that opens the summary, for people to read",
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
