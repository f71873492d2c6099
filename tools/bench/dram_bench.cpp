// The speed of the command-level memory, in 64-byte requests a second of CPU time.
#include <benchmark/benchmark.h>

#include <random>

#include "models/memory/dram/request_port.h"
#include "sim/config/chip_config.h"

namespace tpusim {
namespace {

template <typename NextRequest>
void offer_requests(benchmark::State& state, const char* chip, NextRequest next) {
  RequestPort port(load_chip(chip).hardware.hbm);
  for ([[maybe_unused]] auto iteration : state) {
    port.offer(next());
  }
  state.counters["requests"] =
      benchmark::Counter(static_cast<double>(state.iterations()), benchmark::Counter::kIsRate);
}

void dram_sequential(benchmark::State& state, const char* chip) {
  offer_requests(state, chip, [j = uint64_t{0}]() mutable { return DramRequest{64 * j++}; });
}

void dram_random(benchmark::State& state, const char* chip) {
  offer_requests(state, chip,
                 [random = std::mt19937_64(1)]() mutable { return DramRequest{64 * random()}; });
}

BENCHMARK_CAPTURE(dram_sequential, hbm2_stack, "hbm2-stack");
BENCHMARK_CAPTURE(dram_sequential, tpu_v3, "tpu-v3");
BENCHMARK_CAPTURE(dram_random, hbm2_stack, "hbm2-stack");

}  // namespace
}  // namespace tpusim
