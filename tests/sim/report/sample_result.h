#pragma once

#include "sim/result/result.h"

namespace tpusim {

/// A layer of a 1 GHz chip that is bound by HBM, with figures that are all different.
inline LayerResult sample_layer(const std::string& name, int64_t cycles) {
  LayerResult layer{.name = name, .op = "conv", .members = {name, "relu"}};
  layer.cost = {.cycles = Cycles(cycles),
                .seconds = static_cast<double>(cycles) / 1e9,
                .macs = 9'007'199'254'740'993,  // 2^53 + 1, which no double holds.
                .flops_per_second = 12.5e12,
                .mxu_utilization = 0.25,
                .hbm_read_bytes = Bytes(150'000'000),
                .hbm_write_bytes = Bytes(50'000'000),
                .link_bytes = Bytes(7),
                .vmem_peak_bytes = Bytes(4096),
                .hbm_bytes_per_second = 200e9,
                .energy_joules = 0.02,
                .watts = 25,
                .bound = "hbm"};
  layer.cost.breakdown[Cause::Matrix] = Cycles(cycles * 3 / 10);
  layer.cost.breakdown[Cause::Memory] = Cycles(cycles * 7 / 10);
  layer.cost.memory_stalls.awaiting[Traffic::Weights] = layer.cost.breakdown[Cause::Memory];
  layer.cost.memory_stalls.bandwidth = layer.cost.breakdown[Cause::Memory];
  layer.cost.bound_saving = layer.cost.breakdown[Cause::Memory];
  layer.cost.useful_cycles = Cycles(cycles / 4);
  layer.cost.busy[Unit::Mxu] = Cycles(cycles * 4 / 10);
  layer.cost.busy[Unit::Hbm] = Cycles(cycles * 9 / 10);
  return layer;
}

inline Result sample_result() {
  return {.chip = {{"clock", "1 GHz"}, {"mxu.rows", int64_t{128}}, {"mxu.overlap", true}},
          .options = {{"workload", "net.yaml"}, {"batch", int64_t{8}}},
          .chip_name = "chip",
          .workload_name = "net",
          .batch = 8,
          .examples_per_second = 8000,
          .peak_flops_per_second = 50e12,
          .peak_hbm_bytes_per_second = 400e9,
          .total = sample_layer("", 1'000'000).cost,
          .layers = {sample_layer("small", 250'000), sample_layer("large", 750'000)},
          .setup = {.arrays = "2 MXUs of 128x128"},
          .memory = {{Bytes(3 << 20), Bytes(2 << 20)}, Bytes(int64_t{16} << 30), true, 1'234'567},
          .die = {.mm2 = {{50, 30}}, .static_watts = {{5}}}};
}

}  // namespace tpusim
