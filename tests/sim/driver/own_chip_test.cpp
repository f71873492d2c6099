#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <tuple>

#include "models/chip/matrix_feed.h"
#include "sim/driver/simulate.h"
#include "tests/support/cases.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
Result run(const std::string& workload, const std::string& chip, const Keys& keys = {},
           CompileOptions options = {}) {
  return simulate(load_chip(chip, keys), {.workload = workload, .compile = std::move(options)});
}

// The bounds and the busy powers are Jouppi et al.'s, for one core of v2 and v3.
TEST(Die, IsUnderEachTpusPublishedBoundAndAbove70PercentOfIt) {
  for (const auto& [chip, bound] :
       {std::pair{"tpu-v1", 330.0}, {"tpu-v2", 312.5}, {"tpu-v3", 350}, {"tpu-v4", 600}}) {
    EXPECT_NEAR(estimate_die(load_chip(chip), {}).total_mm2() / bound, 0.85, 0.15) << chip;
  }
}

TEST(Die, DrawsThePublishedPowerUnderALargeMatmul) {
  const std::string matmul = "matmul:4096x4096x4096";
  EXPECT_NEAR(run(matmul, "tpu-v1", {}, {.precision = Precision::Int8}).total.watts / 40, 1, 0.3);
  EXPECT_NEAR(run(matmul, "tpu-v3").total.watts / 110, 1, 0.3);
  EXPECT_NEAR(run(matmul, "tpu-v4").total.watts / 170, 1, 0.3);
}

TEST(Die, AreaAndStaticPowerRiseWithEveryResource) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Random random(seed);
    Keys keys = random_chip(random, 64);
    keys.push_back(fmt::format("process={} nm", random.between(5, 65)));
    const Die base = estimate_die(load_chip("tpu-v3", keys), {});
    for (const char* more :
         {"cores=4", "mxu.count=5", "mxu.rows=65", "mxu.cols=65", "mxu.rate.int8=1",
          "mxu.rows_per_cycle=2", "mxu.skips_zeros=true", "vector.lanes=256", "vector.sublanes=16",
          "vector.alus=3", "vmem.capacity=8 MiB", "cmem.capacity=1 MiB", "hbm.bandwidth=1 TB/s",
          "hbm.stacks=3", "link.dimensions=3", "link.bandwidth=100 GB/s"}) {
      keys.emplace_back(more);
      const Die larger = estimate_die(load_chip("tpu-v3", keys), {});
      keys.pop_back();
      EXPECT_GT(larger.total_mm2(), base.total_mm2()) << more;
      EXPECT_GT(larger.total_static_watts(), base.total_static_watts()) << more;
    }
  }
}

TEST(Energy, AnIdleArrayAndALargerSramCostMore) {
  const Cost small = run("matmul:64x64x64", "tpu-v3").total;
  const Cost more_arrays = run("matmul:64x64x64", "tpu-v3", {"mxu.count=16"}).total;
  EXPECT_GT(more_arrays.static_energy_joules, small.static_energy_joules);
  EXPECT_NEAR(small.watts * small.seconds, small.energy_joules + small.static_energy_joules, 1e-12);
  const Cost more_sram = run("matmul:64x64x64", "tpu-v3", {"vmem.capacity=64 MiB"}).total;
  EXPECT_NEAR(more_sram.energy[Component::Vmem] / small.energy[Component::Vmem], 2, 1e-9);
}

TEST(MemoryStandard, OneLineGivesItsPeakAndBothModelsAgree) {
  for (const auto& [name, gigabytes] : {std::pair{"ddr3", 17.1},
                                        {"ddr4", 25.6},
                                        {"lpddr4", 6.4},
                                        {"lpddr5", 12.8},
                                        {"hbm2", 256},
                                        {"hbm2e", 410},
                                        {"hbm3", 819}}) {
    const std::string standard = fmt::format("hbm.standard={}", name);
    const Result transfer = run("matmul:8x2048x2048", "tpu-v3", {standard, "hbm.stacks=1"});
    const Result command =
        run("matmul:8x2048x2048", "tpu-v3", {standard, "hbm.stacks=1", "hbm.model=command"});
    EXPECT_NEAR(transfer.peak_hbm_bytes_per_second / gigabytes / 1e9, 1, 0.005) << name;
    EXPECT_NEAR(transfer.total.seconds / command.total.seconds, 1, 0.03) << name;
    EXPECT_THAT(transfer.warnings, IsEmpty()) << name;
  }
}

TEST(MemoryStandard, WarnsOfAPinRateFarPastItsOwn) {
  EXPECT_THAT(
      run("matmul:8x8x8", "edge-npu", {"hbm.bandwidth=100 GB/s", "hbm.channels=2"}).warnings,
      Contains(HasSubstr("raise hbm.channels")));
  EXPECT_EQ(load_chip("edge-npu", {"hbm.channels=16"}).hardware.hbm.bandwidth.count(),
            102'400'000'000);
  EXPECT_INPUT_ERROR(load_chip("gemmini", {"hbm.refresh=per-bank"}), "no per-bank refresh");
}

Keys buffers(int64_t activations, int64_t weights, int64_t sums) {
  return {fmt::format("vmem.buffers.activations={} KiB", activations),
          fmt::format("vmem.buffers.weights={} KiB", weights),
          fmt::format("vmem.buffers.sums={} KiB", sums)};
}

TEST(Buffers, HowTheSameBytesAreDividedMatters) {
  const CompileOptions int8{.precision = Precision::Int8};
  const Cost even = run("matmul:512x512x512", "gemmini", buffers(36, 36, 36), int8).total;
  const Cost uneven = run("matmul:512x512x512", "gemmini", buffers(106, 1, 1), int8).total;
  EXPECT_GT(uneven.cycles, even.cycles);
  EXPECT_GT(uneven.hbm_read_bytes, even.hbm_read_bytes);
}

TEST(Buffers, GiveEachOperandAPort) {
  // A fold reads 256 B of each operand, so one port of 8 B takes 64 cycles over it, and two
  // take 32.
  const Keys narrow{"vmem.bandwidth=8 B/cycle", "mxu.rows=16", "mxu.cols=16", "mxu.count=1"};
  const MatrixBlock block{.m = 16, .n = 16, .k = 16, .type = DataType::Int8};
  for (const auto& [name, cycles] : {std::pair{"tpu-v1", 64}, {"gemmini", 32}}) {
    const ChipSpec chip = load_chip(name, narrow).hardware;
    EXPECT_EQ(wave_words(chip, block, plan_folds(chip.mxu, block)).on_one_port, cycles);
  }
}

// The chip throws as soon as a program puts more in a buffer than it holds.
TEST(Buffers, NoneOverflows) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    Keys keys = random_chip(random, 32);
    const std::array sizes{random.log_between(24, 2048), random.log_between(1, 512),
                           random.log_between(1, 512)};
    std::ranges::copy(std::apply(buffers, sizes), std::back_inserter(keys));
    const ChipConfig chip = unpadded_v3(keys);
    const Graph graph = random.coin() ? random_network(random) : random_layer(random, 200);
    const Result result =
        simulate(graph, chip, {.compile = {.sparsity = Sparsity{random.between(1, 4), 4}}});
    EXPECT_LE(result.total.vmem_peak_bytes, chip.hardware.vmem.capacity) << seed;
  }
}

TEST(Buffers, OneThatCutsFoldsIsNamedWithWhatItNeeds) {
  // A fold of 4,096 rows on 128 columns makes 2 MiB of sums.
  const std::string matmul = "matmul:4096x128x128";
  EXPECT_THAT(
      run(matmul, "textbook", buffers(4096, 64, 64)).warnings,
      Contains(HasSubstr("vmem.buffers.sums of 65536 B, which would have to be 2097152 B")));
  EXPECT_THAT(run(matmul, "textbook", buffers(4096, 64, 2048)).warnings, IsEmpty());
  EXPECT_THAT(run(matmul, "textbook", buffers(4096, 1, 2048)).warnings,
              Contains(HasSubstr("vmem.buffers.weights of 1024 B")));
}

TEST(Sparsity, WeightsAreStoredWithTheirIndicesAndOnlySkippingArraysGain) {
  const std::string matmul = "matmul:100x128x512";
  const CompileOptions half{.sparsity = Sparsity{2, 4}};
  const Result stored = run(matmul, "textbook", {}, half);
  // Half of the weights, of 16 bits and 2 for the index.
  EXPECT_EQ(stored.memory.by_category[MemoryCategory::Weights].count(), 512 * 128 / 2 * 18 / 8);
  EXPECT_EQ(stored.total.hbm_read_bytes.count(), 512 * 128 / 2 * 18 / 8 + 100 * 512 * 2);
  EXPECT_EQ(stored.total.cycles.count(), 4 * (100 + 3 * 128 - 2));
  const Result skipped = run(matmul, "textbook", {"mxu.skips_zeros=true"}, half);
  EXPECT_EQ(skipped.total.cycles.count(), 2 * (100 + 3 * 128 - 2));
  EXPECT_EQ(skipped.total.macs, 100 * 128 * 512);
  EXPECT_DOUBLE_EQ(skipped.total.mapping_efficiency, 1);
  EXPECT_INPUT_ERROR(run(matmul, "textbook", {}, {.train = true, .sparsity = half.sparsity}),
                     "--sparsity");
}

TEST(Sparsity, UtilizationNeverPassesOne) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Random random(seed);
    Keys keys = random_chip(random, 32);
    keys.insert(keys.end(), {"mxu.skips_zeros=true", "vmem.capacity=1 MiB"});
    const RunOptions options{
        .compile = {.precision = random.pick(
                        {Precision::BFloat16, Precision::MixedBFloat16, Precision::Int8}),
                    .sparsity = Sparsity{random.between(1, 3), random.pick({4, 5, 8})}}};
    for (const LayerResult& layer :
         simulate(random_network(random), load_chip("tpu-v3", keys), options).layers) {
      EXPECT_LE(layer.cost.mapping_efficiency, 1 + 1e-9) << seed;
    }
  }
}

}  // namespace
}  // namespace tpusim
