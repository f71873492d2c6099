// How long the bundled search takes, and how near searches come to the best of a whole grid.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include "sim/support/csv.h"
#include "sim/support/files.h"
#include "tools/bench/process.h"

namespace tpusim {
namespace {

struct SearchedSpace {
  const char* text;
  const char* column;
  bool maximizes = false;
};

constexpr auto kSpaces = std::to_array<SearchedSpace>({
    {R"(chip: edge-npu
workloads: [mobilenet-v2]
axes:
  clock: [400 MHz, 700 MHz, 1 GHz, 1.3 GHz, 1.6 GHz]
  mxu.rows: [8, 16, 32, 64, 128]
  mxu.cols: [8, 16, 32, 64, 128]
  vector.lanes: [16, 32, 64, 128]
  vmem.capacity: [512 KiB, 1 MiB, 2 MiB]
  hbm.channels: [1, 2]
limits: {area_mm2: 10, watts: 1.5}
)",
     "seconds"},
    {R"(chip: tpu-v3
workloads: [bert-block]
axes:
  mxu.dataflow: [ws, os, is]
  mxu.rows: [32, 64, 96, 128, 256]
  mxu.cols: [32, 64, 96, 128, 256]
  mxu.count: [1, 2, 4, 8]
  vmem.capacity: [2 MiB, 8 MiB, 32 MiB]
  clock: [600 MHz, 940 MHz, 1.4 GHz]
limits: {area_mm2: 330}
)",
     "energy_delay"},
    {R"(chip: tpu-v5e
workloads: ["matmul:700x3000x1100"]
axes:
  mxu.rows: {from: 32, to: 256, step: 32}
  mxu.cols: {from: 32, to: 256, step: 32}
  mxu.count: [1, 2, 3, 4]
  hbm.stacks: [1, 2, 3, 4]
  vmem.capacity: [1 MiB, 4 MiB, 16 MiB, 64 MiB]
limits: {watts: 120}
)",
     "tflops_per_mm2", true},
});

/// The rows of results.csv, the first of which is its heading.
std::vector<CsvRow> run_sweep(const std::string& sweep, const ScratchFolder& folder) {
  const std::optional<pid_t> child =
      start_process({TPUSIM_PROGRAM, "sweep", sweep, "-o", folder / "out", "-j", "2"});
  int status = -1;
  if (!child || waitpid(*child, &status, 0) < 0 || status != 0) {
    throw std::runtime_error("tpusim failed");
  }
  return parse_csv(read_text_file(folder / "out/results.csv"), ',');
}

double best_within_limits(const std::vector<CsvRow>& rows, const SearchedSpace& space) {
  const std::vector<std::string>& headings = rows.front().cells;
  const auto cell = [&](const CsvRow& row, std::string_view name) {
    return row.cell(static_cast<size_t>(std::ranges::find(headings, name) - headings.begin()));
  };
  std::vector<double> values;
  for (const CsvRow& row : rows) {
    if (cell(row, "within_limits") == "true") {
      values.push_back(std::stod(std::string(cell(row, space.column))));
    }
  }
  return space.maximizes ? std::ranges::max(values) : std::ranges::min(values);
}

std::string judge_searches(const SearchedSpace& space) {
  constexpr int kSeeds = 10;
  const ScratchFolder folder;
  std::ofstream(folder / "sweep.yaml") << space.text;
  const std::vector<CsvRow> grid = run_sweep(folder / "sweep.yaml", folder);
  const size_t points = grid.size() - 1;
  std::vector<double> gaps;
  for (int seed = 1; seed <= kSeeds; ++seed) {
    std::ofstream(folder / "sweep.yaml")
        << fmt::format("{}search: {{{}: {}, points: {}, seed: {}}}\n", space.text,
                       space.maximizes ? "maximize" : "minimize", space.column, points / 10, seed);
    const double found = best_within_limits(run_sweep(folder / "sweep.yaml", folder), space);
    gaps.push_back(std::abs(found / best_within_limits(grid, space) - 1));
  }
  return fmt::format("of {} points, {} of {} seeds are within 2% and the worst is {:.1f}% off",
                     points, std::ranges::count_if(gaps, [](double gap) { return gap <= 0.02; }),
                     kSeeds, 100 * std::ranges::max(gaps));
}

void searches_against_grids(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    std::vector<std::string> verdicts(kSpaces.size());
    std::ranges::transform(kSpaces, verdicts.begin(), judge_searches);
    state.SetLabel(fmt::to_string(fmt::join(verdicts, "; ")));
  }
}

void bundled_search(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    run_sweep("edge-search", ScratchFolder());
  }
}

BENCHMARK(bundled_search)
    ->Name("The search `edge-search`, on 2 cores")
    ->Iterations(1)
    ->UseRealTime();
BENCHMARK(searches_against_grids)
    ->Name("Three whole grids, against searches of a tenth of their points")
    ->Iterations(1)
    ->UseRealTime();

}  // namespace
}  // namespace tpusim
