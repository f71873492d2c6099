#include <vector>

#include "sim/result/metrics.h"

namespace tpusim {
namespace {

constexpr PerUnit<std::string_view> kBusyDefinitions{{
    "the cycles in which an MXU holds work, whether useful or padding",
    "the cycles in which the vector unit is working",
    "the cycles in which HBM is serving a transfer",
    "the cycles in which a collective, or a transfer to or from the host, is running",
    "the cycles in which a copy between VMEM and shared on-chip memory is under way",
    "the cycles in which the chip waits for the host to issue a kernel",
}};

/// Adds a metric for each element of an array.
template <typename Enum, typename Value, size_t Size>
void add_group(std::vector<Metric<Cost>>& table, const std::string& prefix, std::string_view unit,
               EnumArray<Enum, Value, Size> Cost::*member,
               const EnumArray<Enum, std::string_view, Size>& names,
               const EnumArray<Enum, std::string_view, Size>& definitions) {
  for (size_t i = 0; i < Size; ++i) {
    table.push_back({prefix + std::string(names.values[i]), unit, definitions.values[i],
                     [member, i](const Cost& cost) { return plain((cost.*member).values[i]); }});
  }
}

void add_memory_system(std::vector<Metric<Cost>>& table) {
  table.push_back({"hbm_bytes_per_second", "bytes/s",
                   "the HBM bandwidth achieved: the bytes that HBM moved during `seconds`, for "
                   "whichever layer, divided by `seconds`",
                   field(&Cost::hbm_bytes_per_second)});
  table.push_back({"row_hit_rate", "0 to 1",
                   "the share of DRAM bursts that found their row open; 0 if memory is ideal",
                   field(&Cost::row_hit_rate)});
  constexpr PerTraffic<std::pair<std::string_view, std::string_view>> kAwaited{{{
      {"weights", "the part of `breakdown.memory` spent waiting for weights"},
      {"activations", "the part of `breakdown.memory` spent waiting for activations to load"},
      {"kv_cache",
       "the part of `breakdown.memory` spent waiting for the KV cache to be read or written"},
      {"write_back", "the part of `breakdown.memory` spent waiting for results to be written back"},
      {"collectives",
       "the part of `breakdown.memory` spent waiting for collectives to read and write HBM"},
  }}};
  for (size_t at = 0; at < kAwaited.values.size(); ++at) {
    const auto [name, definition] = kAwaited.values[at];
    table.push_back(
        {"memory_stalls.awaiting." + std::string(name), "cycles", definition,
         [at](const Cost& cost) { return plain(cost.memory_stalls.awaiting.values[at]); }});
  }
  table.push_back(
      {"memory_stalls.reason.latency", "cycles",
       "the part of `breakdown.memory` before the awaited transfer could have its first "
       "data: DMA set-up, tRCD and tCL",
       [](const Cost& cost) { return plain(cost.memory_stalls.latency); }});
  table.push_back({"memory_stalls.reason.bandwidth", "cycles",
                   "the part of `breakdown.memory` in which the awaited data was moving, or was "
                   "queued for the memory",
                   [](const Cost& cost) { return plain(cost.memory_stalls.bandwidth); }});
}

void add_energy(std::vector<Metric<Cost>>& table) {
  constexpr PerComponent<std::string_view> kDefinitions{
      {"the dynamic energy of the MXUs' products and sums",
       "the dynamic energy of the vector unit's arithmetic",
       "the dynamic energy of reading and writing partial sums in the accumulators",
       "the dynamic energy of reading and writing VMEM and shared on-chip memory",
       "the dynamic energy of the wires and routers of the network on chip",
       "the dynamic energy of reading and writing HBM"}};
  table.push_back({"energy_joules", "J",
                   "an estimate of the dynamic energy, from counts of activity",
                   field(&Cost::energy_joules)});
  table.push_back({"static_energy_joules", "J",
                   "an estimate of the static energy: leakage, clocks, idle PEs and interfaces",
                   field(&Cost::static_energy_joules)});
  table.push_back({"watts", "W",
                   "the mean power: the sum of `energy_joules` and `static_energy_joules`, divided "
                   "by `seconds`",
                   field(&Cost::watts)});
  table.push_back({"tflops_per_watt", "TFLOP/s/W",
                   "the throughput for each watt: `flops_per_second` / `watts` / 10^12",
                   field(&Cost::tflops_per_watt)});
  add_group(table, "energy.", "J", &Cost::energy, kComponentNames, kDefinitions);
}

void add_accesses(std::vector<Metric<Cost>>& table) {
  const auto add = [&](const std::string& key, std::string_view unit, std::string_view definition,
                       auto get) {
    table.push_back({"accesses." + key, unit, definition,
                     [get](const Cost& cost) { return plain(get(cost.accesses)); }});
  };
  struct Operand {
    Payload payload;
    std::string name;
    std::string_view reads;
    std::string_view writes;
  };
  for (const Operand& operand :
       {Operand{Payload::Activations, "activations",
                "the activations that the MXUs read from VMEM, counted again for each fold that "
                "needs them",
                "the activations that DMA writes into VMEM"},
        Operand{
            Payload::Weights, "weights",
            "the weights that the MXUs read from VMEM, counted again for each fold that needs them",
            "the weights that DMA writes into VMEM"},
        Operand{Payload::WriteBack, "results", "the results that DMA reads from VMEM",
                "the results that the accumulators write into VMEM"}}) {
    add("vmem_reads." + operand.name, "elements", operand.reads,
        [payload = operand.payload](const Accesses& all) { return all.vmem_reads[payload]; });
    add("vmem_writes." + operand.name, "elements", operand.writes,
        [payload = operand.payload](const Accesses& all) { return all.vmem_writes[payload]; });
  }
  add("accumulator_reads", "elements",
      "the partial sums that are read from the accumulators, to add to them or to pass them on",
      std::mem_fn(&Accesses::accumulator_reads));
  add("accumulator_writes", "elements",
      "the partial sums that are written to the accumulators, once for each fold along the summed "
      "dimension K",
      std::mem_fn(&Accesses::accumulator_writes));
  add("vector_load_bytes", "bytes", "the bytes that the vector unit loads from VMEM",
      std::mem_fn(&Accesses::vector_load_bytes));
  add("vector_store_bytes", "bytes", "the bytes that the vector unit stores in VMEM",
      std::mem_fn(&Accesses::vector_store_bytes));
}

std::vector<Metric<Cost>> make_cost_metrics() {
  std::vector<Metric<Cost>> table{
      {"cycles", "cycles",
       "the time in cycles of the core clock; the layers' cycles add up to the total",
       field(&Cost::cycles)},
      {"seconds", "s", "the time in seconds: `cycles` divided by the clock frequency",
       field(&Cost::seconds)},
      {"macs", "MACs",
       "the useful multiply-accumulates of matmuls and convolutions, on the MXUs or the vector "
       "unit, without padding",
       field(&Cost::macs)},
      {"flops_per_second", "FLOP/s", "the throughput achieved: 2 x `macs` / `seconds`",
       field(&Cost::flops_per_second)},
      {"mxu_utilization", "0 to 1",
       "the useful MACs done on the MXUs, divided by the most MACs that the MXUs could do in "
       "`cycles`",
       field(&Cost::mxu_utilization)},
      {"hbm_read_bytes", "bytes", "the bytes read from HBM, padding included",
       field(&Cost::hbm_read_bytes)},
      {"hbm_write_bytes", "bytes", "the bytes written to HBM, padding included",
       field(&Cost::hbm_write_bytes)},
      {"link_bytes", "bytes", "the bytes sent over the links to other devices",
       field(&Cost::link_bytes)},
      {"on_chip_bytes", "bytes", "the bytes copied between VMEM and shared on-chip memory",
       [](const Cost& cost) { return plain(cost.accesses.on_chip_bytes); }},
      {"vmem_peak_bytes", "bytes",
       "the most VMEM allocated to one layer's buffers and to the tensors kept there",
       field(&Cost::vmem_peak_bytes)},
  };
  add_group(table, "breakdown.", "cycles", &Cost::breakdown, kCauseNames, kCauseDefinitions);
  table.push_back({"array_stalls.weight_load", "cycles",
                   "the part of `breakdown.fill_drain` spent waiting for weights, or whichever "
                   "operand stays in the PEs, to load into an MXU",
                   field(&Cost::weight_load)});
  table.push_back({"array_stalls.pipeline", "cycles",
                   "the part of `breakdown.fill_drain` in which an MXU fills or drains, and does "
                   "not wait for an operand to load",
                   [](const Cost& cost) {
                     return plain(cost.breakdown[Cause::FillDrain] - cost.weight_load);
                   }});
  add_group(table, "busy.", "cycles", &Cost::busy, kUnitNames, kBusyDefinitions);
  table.push_back({"bound", "",
                   "the part of the chip that would save most time if it alone were ideal: `mxu`, "
                   "`vector`, `hbm`, `on_chip`, `link`, `host` or `launch`; `none` if `cycles` is "
                   "0, as for a hidden collective",
                   field(&Cost::bound)});
  table.push_back({"bound_saving", "cycles",
                   "the cycles saved if the part that `bound` names were ideal",
                   field(&Cost::bound_saving)});
  table.push_back({"mapping_efficiency", "0 to 1",
                   "the share of PEs that do useful work while operands enter the MXUs",
                   field(&Cost::mapping_efficiency)});
  add_energy(table);
  add_memory_system(table);
  add_accesses(table);
  return table;
}

}  // namespace

Metrics<Cost> cost_metrics() {
  static const std::vector<Metric<Cost>> table = make_cost_metrics();
  return table;
}

}  // namespace tpusim
