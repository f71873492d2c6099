#include "tests/support/seeded_runs.h"

#include <fmt/format.h>

#include "sim/workload/workload.h"

namespace tpusim {
namespace {

void draw_language_model(Random& random, SeededRun& run) {
  const int64_t heads = random.pick({4, 8});
  WorkloadOptions shapes{.batch = random.log_between(1, 8), .seq = random.log_between(100, 6000)};
  shapes.dims = {{"depth", random.between(2, 24)},
                 {"heads", heads},
                 {"kv_heads", random.pick({heads, int64_t{2}})},
                 {"width", heads * random.pick({32, 64, 128})},
                 {"hidden", 8 * random.between(32, 400)},
                 {"vocabulary", 8 * random.between(100, 1000)}};
  run.graph = load_workload(random.pick({"llama3-70b", "llama3-70b", "mixtral-8x7b"}), shapes);
  run.options.attention = random.pick({AttentionKernel::Eager, AttentionKernel::Flash});
  if (run.options.train) {
    run.options.checkpoint = random.pick({Checkpoint::None, Checkpoint::Full});
  }
  if (random.coin()) {
    run.options.mesh =
        parse_mesh(random.pick({"fsdp=4", "tp=2", "dp=4", "fsdp=2,tp=2"}), "mesh", 4);
    run.keys.push_back(fmt::format("link.bandwidth={} GB/s", random.pick({2, 10, 50})));
    run.keys.push_back(fmt::format("link.overlap={}", random.coin()));
    run.keys.push_back(fmt::format("compiler.collective_matmul={}", random.coin()));
  }
}

}  // namespace

SeededRun draw_run(uint64_t seed) {
  Random random(seed);
  SeededRun run;
  if (random.coin()) {
    run.keys = random_chip(random, random.pick({16, 32, 128}));
  } else {
    run.chip = random.pick({"tpu-v3", "tpu-v4", "tpu-v5e", "tpu-v6e"});
    run.keys = {fmt::format("vmem.capacity={} KiB", random.log_between(1500, 8192)),
                "compiler.scoped_vmem=1 MiB"};
  }
  const int64_t kind = random.between(0, 3);
  run.options.train = kind > 0 && random.coin();
  if (run.options.train && random.coin()) {
    run.options.accumulate = random.between(2, 12);
  }
  if (kind == 0) {
    run.graph = random_layer(random, random.pick({2000, 6000, 20000}));
  } else if (kind == 1) {
    const WorkloadOptions shapes{.batch = random.log_between(1, 128)};
    run.graph = load_workload(random.pick({"resnet50", "mobilenet-v2", "bert-base"}), shapes);
  } else {
    draw_language_model(random, run);
  }
  return run;
}

uint64_t seed_count(uint64_t usual) {
  const char* wanted = std::getenv("TPUSIM_SEEDS");
  return wanted == nullptr ? usual : std::stoull(wanted);
}

}  // namespace tpusim
