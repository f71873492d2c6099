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

TEST(MemoryStandard, OneLineGivesItsPeakAndBothModelsAgree) {
  for (const auto& [name, gigabytes] : {std::pair{"ddr3", 17.1},
                                        {"ddr4", 25.6},
                                        {"lpddr4", 6.4},
                                        {"lpddr5", 12.8},
                                        {"hbm2", 256},
                                        {"hbm2e", 410},
                                        {"hbm3", 819},
                                        {"hbm3e", 1229},
                                        {"hbm4", 2048},
                                        {"gddr6", 28}}) {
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

// A fold of 128 kept weights takes 100 + 3 x 128 - 2 cycles, and there are 16 of them when dense.
TEST(Sparsity, GainsNoMoreThanTheArraysPatternAllows) {
  for (const auto& [arrays, weights, folds] : {std::tuple{"2:4", Sparsity{1, 16}, 8},
                                               {"2:4", {1, 2}, 8},
                                               {"2:4", {1, 3}, 8},
                                               {"2:4", {4, 8}, 16},
                                               {"1:4", {2, 4}, 8},
                                               {"1:4", {2, 8}, 8},
                                               {"1:8", {1, 16}, 2},
                                               {"any", {1, 16}, 1}}) {
    const Keys keys{"mxu.skips_zeros=true", fmt::format("mxu.sparsity={}", arrays)};
    EXPECT_EQ(
        run("matmul:100x128x2048", "textbook", keys, {.sparsity = weights}).total.cycles.count(),
        folds * (100 + 3 * 128 - 2))
        << arrays << " on " << format_sparsity(weights);
  }
  const Result edge = run("matmul:2048x2048x2048", "edge-npu", {}, {.sparsity = Sparsity{1, 16}});
  EXPECT_DOUBLE_EQ(edge.peak_flops_per_second, 2 * 2.048e12);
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
