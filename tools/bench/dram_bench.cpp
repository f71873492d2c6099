// The speed of the command-level memory, in 64-byte requests a second of CPU time.
#include <benchmark/benchmark.h>

#include "models/memory/dram/request_port.h"
#include "sim/config/chip_config.h"

namespace tpusim {
namespace {

void sequential_reads(benchmark::State& state) {
  constexpr uint64_t kRequests = 10'000'000;
  for ([[maybe_unused]] auto iteration : state) {
    RequestPort port(load_chip("hbm2-stack").hardware.hbm);
    for (uint64_t request = 0; request < kRequests; ++request) {
      port.offer({64 * request});
    }
  }
}

BENCHMARK(sequential_reads)
    ->Name("Ten million sequential reads of the `command` memory")
    ->UseRealTime();

}  // namespace
}  // namespace tpusim
