// SCALE-Sim 3's three report files, with its headings, its spaces and its final commas.
#include <fmt/format.h>

#include <algorithm>

#include "sim/studies/scalesim/layer_runs.h"

namespace tpusim {
namespace {

constexpr std::array kOperands{Payload::Activations, Payload::Weights, Payload::WriteBack};
constexpr std::array kMemories{&ScaleSimLayer::sram, &ScaleSimLayer::dram};

/// A float always has a decimal point, as in Python, so that tools infer the same column types as
/// for SCALE-Sim's files.
std::string cell(double value) { return fmt::format(" {:#},", value); }
std::string cell(int64_t value) { return fmt::format(" {},", value); }

template <typename Cells>
std::string report(const ScaleSimRun& run, std::string_view headings, Cells cells) {
  std::string text = fmt::format("LayerID, {},\n", headings);
  for (size_t id = 0; id < run.layers.size(); ++id) {
    text += fmt::format("{},{}\n", id, cells(run.layers[id]));
  }
  return text;
}

}  // namespace

std::string format_compute_report(const ScaleSimRun& run) {
  return report(
      run,
      "Total Cycles (incl. prefetch), Total Cycles, Stall Cycles, Overall Util %, Mapping "
      "Efficiency %, Compute Util %",
      [](const ScaleSimLayer& layer) {
        return cell(layer.with_prefetch) + cell(layer.total) + cell(layer.stalls) +
               cell(100 * layer.overall_utilization) + cell(100 * layer.mapping_efficiency) +
               cell(100 * layer.compute_utilization);
      });
}

std::string format_bandwidth_report(const ScaleSimRun& run) {
  return report(run,
                "Avg IFMAP SRAM BW, Avg FILTER SRAM BW, Avg OFMAP SRAM BW, Avg IFMAP DRAM BW, Avg "
                "FILTER DRAM BW, Avg OFMAP DRAM BW",
                [](const ScaleSimLayer& layer) {
                  std::string cells;
                  for (const auto memory : kMemories) {
                    for (const Payload operand : kOperands) {
                      const auto [start, stop, words] = (layer.*memory)[operand];
                      const int64_t cycles =
                          memory == &ScaleSimLayer::sram ? layer.total : stop - start + 1;
                      cells += cell(real(words) / real(std::max<int64_t>(1, cycles)));
                    }
                  }
                  return cells;
                });
}

std::string format_access_report(const ScaleSimRun& run) {
  std::vector<std::string> headings;
  for (const char* memory : {"SRAM", "DRAM"}) {
    for (const std::string_view operand : {"IFMAP", "Filter", "OFMAP"}) {
      headings.push_back(fmt::format("{0} {1} Start Cycle, {0} {1} Stop Cycle, {0} {1} {2}", memory,
                                     operand, operand == "OFMAP" ? "Writes" : "Reads"));
    }
  }
  return report(run, fmt::to_string(fmt::join(headings, ", ")), [](const ScaleSimLayer& layer) {
    std::string cells;
    for (const auto memory : kMemories) {
      for (const Payload operand : kOperands) {
        const auto [start, stop, words] = (layer.*memory)[operand];
        cells += cell(real(start)) + cell(real(stop)) + cell(words);
      }
    }
    return cells;
  });
}

}  // namespace tpusim
