#include <vector>

#include "sim/result/metrics.h"

namespace tpusim {
namespace {

constexpr PerUnit<std::string_view> kBusyDefinitions{{
    "an array holds work, useful or padding",
    "the vector unit is working",
    "HBM is serving a transfer",
    "a collective, or a transfer to or from the host, is running",
    "a copy between VMEM and shared on-chip memory is under way",
    "the chip waits for the host to issue a kernel",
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
                   "the bytes that HBM moved during `seconds`, for any layer, over `seconds`",
                   field(&Cost::hbm_bytes_per_second)});
  table.push_back({"row_hit_rate", "0 to 1",
                   "the share of DRAM bursts that found their row open; 0 if memory is ideal",
                   field(&Cost::row_hit_rate)});
  constexpr PerTraffic<std::pair<std::string_view, std::string_view>> kAwaited{{{
      {"weights", "the part of `breakdown.memory` spent waiting for weights"},
      {"activations", "the part spent waiting for activations to load"},
      {"kv_cache", "the part spent waiting for the KV cache to be read or written"},
      {"write_back", "the part spent waiting for results to be written back"},
      {"collectives", "the part spent waiting for collectives to read and write HBM"},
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
  table.push_back(
      {"memory_stalls.reason.bandwidth", "cycles",
       "the rest of `breakdown.memory`, in which data was moving or queued for the memory",
       [](const Cost& cost) { return plain(cost.memory_stalls.bandwidth); }});
}

void add_energy(std::vector<Metric<Cost>>& table) {
  constexpr PerComponent<std::string_view> kDefinitions{
      {"the part of `energy_joules` for the PEs' products and sums", "the vector unit's arithmetic",
       "partial sums read and written", "VMEM read and written",
       "the wires and routers between cores", "HBM read and written"}};
  table.push_back({"energy_joules", "J",
                   "an estimate of the dynamic energy, from counts of activity",
                   field(&Cost::energy_joules)});
  table.push_back({"static_energy_joules", "J",
                   "an estimate of the static energy: leakage, clocks, idle PEs and interfaces",
                   field(&Cost::static_energy_joules)});
  table.push_back({"watts", "W", "`energy_joules` and `static_energy_joules`, over `seconds`",
                   field(&Cost::watts)});
  table.push_back({"tflops_per_watt", "TFLOP/s/W", "`flops_per_second` / `watts` / 10^12",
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
                "from VMEM into the arrays, again for each fold that needs them",
                "into VMEM by DMA"},
        Operand{Payload::Weights, "weights",
                "from VMEM into the arrays, again for each fold that needs them",
                "into VMEM by DMA"},
        Operand{Payload::WriteBack, "results", "out of VMEM by DMA",
                "into VMEM from the accumulators"}}) {
    add("vmem_reads." + operand.name, "elements", operand.reads,
        [payload = operand.payload](const Accesses& all) { return all.vmem_reads[payload]; });
    add("vmem_writes." + operand.name, "elements", operand.writes,
        [payload = operand.payload](const Accesses& all) { return all.vmem_writes[payload]; });
  }
  add("accumulator_reads", "elements", "partial sums read to add to them, or to pass them on",
      std::mem_fn(&Accesses::accumulator_reads));
  add("accumulator_writes", "elements", "partial sums written, once for each fold of k",
      std::mem_fn(&Accesses::accumulator_writes));
  add("vector_load_bytes", "bytes", "from VMEM into the vector unit",
      std::mem_fn(&Accesses::vector_load_bytes));
  add("vector_store_bytes", "bytes", "from the vector unit into VMEM",
      std::mem_fn(&Accesses::vector_store_bytes));
}

std::vector<Metric<Cost>> make_cost_metrics() {
  std::vector<Metric<Cost>> table{
      {"cycles", "cycles",
       "the time in cycles of the core clock; the layers' cycles add up to the total",
       field(&Cost::cycles)},
      {"seconds", "s", "`cycles` over the clock rate", field(&Cost::seconds)},
      {"macs", "MACs",
       "useful multiply-accumulates of matmuls and convolutions, on whichever unit, without "
       "padding",
       field(&Cost::macs)},
      {"flops_per_second", "FLOP/s", "2 x `macs` / `seconds`", field(&Cost::flops_per_second)},
      {"mxu_utilization", "0 to 1",
       "useful MACs done on MXUs over the most that they could do in `cycles`",
       field(&Cost::mxu_utilization)},
      {"hbm_read_bytes", "bytes", "read from HBM, padding included", field(&Cost::hbm_read_bytes)},
      {"hbm_write_bytes", "bytes", "written to HBM, padding included",
       field(&Cost::hbm_write_bytes)},
      {"link_bytes", "bytes", "sent to other devices", field(&Cost::link_bytes)},
      {"on_chip_bytes", "bytes", "copied between VMEM and shared on-chip memory",
       [](const Cost& cost) { return plain(cost.accesses.on_chip_bytes); }},
      {"vmem_peak_bytes", "bytes",
       "the most VMEM allocated to one layer's buffers and to the tensors kept there",
       field(&Cost::vmem_peak_bytes)},
  };
  add_group(table, "breakdown.", "cycles", &Cost::breakdown, kCauseNames, kCauseDefinitions);
  table.push_back({"array_stalls.weight_load", "cycles",
                   "the part of `breakdown.fill_drain` spent waiting for weights, or whichever "
                   "operand stays in the PEs, to load into an array",
                   field(&Cost::weight_load)});
  table.push_back({"array_stalls.pipeline", "cycles",
                   "the rest of `breakdown.fill_drain`, in which an array fills or drains",
                   [](const Cost& cost) {
                     return plain(cost.breakdown[Cause::FillDrain] - cost.weight_load);
                   }});
  add_group(table, "busy.", "cycles", &Cost::busy, kUnitNames, kBusyDefinitions);
  table.push_back({"bound", "",
                   "the part that would save most if it alone were ideal: `mxu`, `vector`, `hbm`, "
                   "`on_chip`, `link`, `host` or `launch`; `none` if it takes no time, as for a "
                   "hidden collective",
                   field(&Cost::bound)});
  table.push_back({"bound_saving", "cycles", "what the part in `bound` would save",
                   field(&Cost::bound_saving)});
  table.push_back({"mapping_efficiency", "0 to 1",
                   "the share of PEs that do useful work while operands enter the arrays",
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
