// The speed of the PE grids with values: feeder, accumulators and SystemC kernel included, but not
// the time to build and destroy the modules.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <vector>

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

Cycles run_block(benchmark::State& state, const MxuSpec& mxu, const MatrixBlock& block) {
  const Clock clock(Hertz(1'000'000'000));
  Cycles end;
  Kernel kernel;
  const auto arrays =
      make_array_model(mxu, clock, [&](const PeriodicInterval&) { end = cycle_now(clock); });
  arrays->submit(block, Cycles(0));
  const auto start = std::chrono::steady_clock::now();
  kernel.run();
  state.SetIterationTime(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return end;
}

/// A cubic matmul on one 128x128 array.
void run_grid(benchmark::State& state, MxuModel model, Dataflow dataflow) {
  const MxuSpec mxu{.rows = 128, .cols = 128, .dataflow = dataflow, .model = model};
  const int64_t size = state.range(0);
  const std::vector<float> lhs = random_matrix(size * size, 1);
  const std::vector<float> rhs = random_matrix(size * size, 2);
  std::vector<float> sums(size * size);
  const MatrixBlock block{
      .m = size,
      .n = size,
      .k = size,
      .values = {{lhs.data(), size, 1}, {rhs.data(), size, 1}, {sums.data(), size, 1}}};
  Cycles cycles;
  for ([[maybe_unused]] auto iteration : state) {
    cycles += run_block(state, mxu, block);
  }
  state.counters["pe_cycles"] =
      benchmark::Counter((cycles * mxu.rows * mxu.cols).real(), benchmark::Counter::kIsRate);
}

void clocked_grid(benchmark::State& state, Dataflow dataflow) {
  run_grid(state, MxuModel::Clocked, dataflow);
}

void wired_grid(benchmark::State& state, Dataflow dataflow) {
  run_grid(state, MxuModel::Wired, dataflow);
}

void small(benchmark::internal::Benchmark* bench) {
  bench->Arg(256)->UseManualTime()->Unit(benchmark::kMillisecond);
}

void sizes(benchmark::internal::Benchmark* bench) { bench->Apply(small)->Arg(1024); }

BENCHMARK_CAPTURE(clocked_grid, ws, Dataflow::WeightStationary)->Apply(sizes);
BENCHMARK_CAPTURE(clocked_grid, os, Dataflow::OutputStationary)->Apply(sizes);
BENCHMARK_CAPTURE(clocked_grid, is, Dataflow::InputStationary)->Apply(sizes);
BENCHMARK_CAPTURE(wired_grid, ws, Dataflow::WeightStationary)->Apply(small);
BENCHMARK_CAPTURE(wired_grid, os, Dataflow::OutputStationary)->Apply(small);
BENCHMARK_CAPTURE(wired_grid, is, Dataflow::InputStationary)->Apply(small);

}  // namespace
}  // namespace tpusim
