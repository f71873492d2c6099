// The speed of the PE grids with values: feeder, accumulators and SystemC kernel included, but not
// the time to build and destroy the modules.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <vector>

#include <fmt/format.h>
#include "models/array/array_model.h"
#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"

namespace tpusim {
namespace {

std::vector<float> random_matrix(int64_t elements, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  std::vector<float> matrix(elements);
  std::ranges::generate(matrix, [&] { return normal(random); });
  return matrix;
}

/// Returns its cycles and the host's seconds.
std::pair<Cycles, double> run_block(const MxuSpec& mxu, const MatrixBlock& block) {
  const Clock clock(Hertz(1'000'000'000));
  Cycles end;
  Kernel kernel;
  const auto arrays =
      make_array_model(mxu, clock, [&](const PeriodicInterval&) { end = cycle_now(clock); });
  arrays->submit(block, {});
  const auto start = std::chrono::steady_clock::now();
  kernel.run();
  return {end, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
}

/// A cubic matmul on one 128x128 array.
void run_grid(benchmark::State& state, MxuModel model, int64_t size) {
  const MxuSpec mxu{.rows = 128, .cols = 128, .model = model};
  const std::vector<float> lhs = random_matrix(size * size, 1);
  const std::vector<float> rhs = random_matrix(size * size, 2);
  std::vector<float> sums(size * size);
  const MatrixBlock block{
      .m = size,
      .n = size,
      .k = size,
      .values = {{lhs.data(), size, 1}, {rhs.data(), size, 1}, {sums.data(), size, 1}}};
  Cycles cycles;
  double seconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const auto [own_cycles, own_seconds] = run_block(mxu, block);
    state.SetIterationTime(own_seconds);
    cycles += own_cycles;
    seconds += own_seconds;
  }
  state.SetLabel(
      fmt::format("{:.1e} PE-cycles a second", (cycles * mxu.rows * mxu.cols).real() / seconds));
}

BENCHMARK_CAPTURE(run_grid, clocked, MxuModel::Clocked, 1024)
    ->Name("The `clocked` 128x128 grid, 1024 x 1024 x 1024 with values")
    ->UseManualTime()
    ->Iterations(10);
BENCHMARK_CAPTURE(run_grid, wired, MxuModel::Wired, 256)
    ->Name("The `wired` 128x128 grid, 256 x 256 x 256 with values")
    ->UseManualTime()
    ->Iterations(1);

}  // namespace
}  // namespace tpusim
