#include <gtest/gtest.h>

#include "models/chip/feed_union.h"
#include "tests/support/cases.h"

namespace tpusim {
namespace {

/// For one device, from Google's papers and documentation. A rate of 0 is a type that it lacks.
struct DataSheet {
  const char* chip;
  double bfloat16_tflops;
  double int8_tops;
  double gigabytes_per_second;
  int64_t gibibytes;
  int64_t vmem_mebibytes;
  double link_gigabytes_per_second;
};

TEST(Presets, HaveTheirPublishedPeaks) {
  for (const DataSheet& sheet : {DataSheet{"tpu-v1", 0, 92, 34, 8, 28, 0},
                                 {"tpu-v2", 46 / 2.0, 0, 350, 8, 16, 4 * 62},
                                 {"tpu-v3", 123 / 2.0, 0, 450, 16, 16, 4 * 82},
                                 {"tpu-v4", 275, 275, 1200, 32, 16, 6 * 50},
                                 {"tpu-v5e", 197, 393, 819, 16, 128, 4 * 50},
                                 {"tpu-v5p", 459, 918, 2765, 96, 64, 6 * 100},
                                 {"tpu-v6e", 918, 1836, 1638, 32, 128, 4 * 100}}) {
    SCOPED_TRACE(sheet.chip);
    const ChipConfig chip = load_chip(sheet.chip);
    const ChipSpec& spec = chip.hardware;
    const auto peak = [&](Precision precision, DataType type) {
      const Result result = simulate(matmul_graph(8, 8, 8), chip, {.compile = {precision}});
      return spec.mxu.rate[type] > 0 ? result.peak_flops_per_second / 1e12 : 0;
    };
    EXPECT_NEAR(peak(Precision::BFloat16, DataType::BFloat16), sheet.bfloat16_tflops,
                sheet.bfloat16_tflops / 200);
    EXPECT_NEAR(peak(Precision::Int8, DataType::Int8), sheet.int8_tops, sheet.int8_tops / 200);
    EXPECT_NEAR(spec.hbm.bandwidth.real() / 1e9, sheet.gigabytes_per_second, 0.2);
    EXPECT_EQ(spec.hbm.capacity, Bytes(sheet.gibibytes << 30));
    EXPECT_EQ(spec.vmem.capacity, Bytes(sheet.vmem_mebibytes << 20));
    EXPECT_EQ((spec.link.bandwidth * (2 * spec.link.dimensions)).real() / 1e9,
              sheet.link_gigabytes_per_second);
  }
}

TEST(Cores, ShareTheArraysWorkAndContendForHbm) {
  const auto speedup = [](const Graph& graph) {
    return simulate(graph, load_chip("tpu-v3")).total.seconds /
           simulate(graph, load_chip("tpu-v3", {"cores=2"})).total.seconds;
  };
  EXPECT_NEAR(speedup(matmul_graph(8192, 8192, 8192)), 2, 0.1);
  EXPECT_NEAR(speedup(conv_graph({8, 512, 56, 56}, 512, {.size = 3})), 2, 0.2);
  EXPECT_NEAR(speedup(matmul_graph(8, 8192, 8192)), 1, 0.1);
}

TEST(Cores, ReadTwiceOnlyTheOperandThatTheyShare) {
  const Cost cost = simulate(matmul_graph(4096, 256, 256),
                             load_chip("tpu-v3", {"cores=2", "hbm.bandwidth=4 TB/s"}))
                        .total;
  EXPECT_EQ(cost.hbm_read_bytes, Bytes(4096 * 256 + 2 * 256 * 256) * 2);
  EXPECT_EQ(cost.hbm_write_bytes, Bytes(4096) * 256 * 2);
}

TEST(Cores, ACycleInWhichSeveralAreFedCountsOnce) {
  FeedUnion feeds;
  feeds.start(2);
  feeds.add(0, {Cycles(0), Cycles(4), Cycles(10), 3});  // 0-4, 10-14, 20-24
  feeds.add(1, {Cycles(2), Cycles(5), Cycles(5), 2});   // 2-12
  feeds.add(1, {Cycles(30), Cycles(1), Cycles(1), 1});
  EXPECT_EQ(feeds.finish(), Cycles(14 + 4 + 1));
}

TEST(XlaBehaviour, ANarrowInputTakesAFoldForEachRowOfItsFilter) {
  const auto fed = [](const char* key) {
    return simulate(conv_graph({8, 3, 38, 38}, 128, {.size = 7}),
                    load_chip("tpu-v3", {key, "mxu.count=1", "compiler.swap_operands=false"}))
        .total.breakdown[Cause::Matrix];
  };
  EXPECT_EQ(fed("compiler.narrow_input=0"), Cycles(8 * 32 * 32) * 49);
  EXPECT_EQ(fed("compiler.narrow_input=3"), Cycles(8 * 32 * 32) * 7);
}

TEST(XlaBehaviour, SerialStepsKeepTheArraysAndTheVectorUnitApart) {
  const auto overlap = [](const char* key) {
    const Cost cost = simulate(matmul_graph(2048, 2048, 2048), load_chip("tpu-v3", {key}),
                               {.compile = {Precision::Float16}})
                          .total;
    return cost.busy[Unit::Vector] - cost.breakdown[Cause::Vector];
  };
  EXPECT_EQ(overlap("compiler.serial_steps=true"), Cycles(0));
  EXPECT_GT(overlap("compiler.serial_steps=false"), Cycles(0));
}

}  // namespace
}  // namespace tpusim
