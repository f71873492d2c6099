#include <gmock/gmock.h>

#include "sim/result/metrics.h"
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

TEST(Cores, WithoutMulticastReadTwiceOnlyTheOperandThatTheyShare) {
  const Cost cost =
      simulate(matmul_graph(4096, 256, 256),
               load_chip("tpu-v3", {"cores=2", "hbm.bandwidth=4 TB/s", "noc.multicast=false"}))
          .total;
  EXPECT_EQ(cost.hbm_read_bytes, Bytes(4096 * 256 + 2 * 256 * 256) * 2);
  EXPECT_EQ(cost.hbm_write_bytes, Bytes(4096) * 256 * 2);
}

TEST(Cores, EachHasItsOwnLedgerSoThatTakingTurnsIsNotPadding) {
  const Result result = simulate(matmul_graph(2048, 2048, 2048), load_chip("tpu-v4"),
                                 {.compile = {Precision::Float16}});
  const Cycles at_peak(int64_t{2048} * 2048 * 2048 / (2 * 4 * 128 * 128));
  ASSERT_EQ(result.cores.size(), 2);
  EXPECT_EQ(result.cores[0][Cause::Matrix], at_peak);
  EXPECT_EQ(result.cores[1][Cause::Matrix], at_peak);
  EXPECT_EQ(result.total.breakdown[Cause::Matrix], at_peak);
  EXPECT_EQ(result.total.padding_cycles(), Cycles(0));
}

TEST(Presets, V5eLoadsATileIn73CyclesAndV6eStreamsTwoRowsACycle) {
  const auto each_wave = [](const char* chip, int64_t m, int64_t side) {
    const auto cycles = [&](int64_t folds) {
      return simulate(matmul_graph(m, side, side * folds),
                      load_chip(chip,
                                {"hbm.model=ideal", "mxu.count=1", "compiler.swap_operands=false"}))
          .total.cycles.count();
    };
    return (cycles(20) - cycles(10)) / 10;
  };
  EXPECT_EQ(each_wave("tpu-v5e", 32, 128), 73);
  EXPECT_EQ(each_wave("tpu-v3", 32, 128), 128);
  EXPECT_EQ(each_wave("tpu-v6e", 1024, 256), 512);
}

TEST(XlaBehaviour, TapsShareAFoldOnlyIfTheFeaturesAreOffTheLanes) {
  const auto fed = [](int64_t batch, int64_t features) {
    return simulate(conv_graph({batch, features, 38, 38}, 128, {.size = 7}),
                    load_chip("tpu-v3", {"mxu.count=1", "compiler.swap_operands=false"}))
        .total.breakdown[Cause::Matrix];
  };
  // The 49 taps of 3 features fill two folds.
  EXPECT_EQ(fed(128, 3), Cycles(128 * 32 * 32) * 2);
  EXPECT_EQ(fed(8, 64), Cycles(8 * 32 * 32) * 49);
}

TEST(XlaBehaviour, BestDropsItAndOtherArraysAreWarnedOfIt) {
  using testing::HasSubstr;
  const Graph graph = conv_graph({8, 16, 34, 34}, 128, {.size = 3});
  const auto run = [&](const std::vector<std::string>& keys, std::optional<CompilerMode> mode) {
    return simulate(graph, load_chip("tpu-v3", keys), {.compile = {.compiler = mode}});
  };
  // Nine taps of 16 features fill two folds, where XLA takes nine.
  EXPECT_EQ(run({"mxu.count=1"}, CompilerMode::Best).total.breakdown[Cause::Matrix],
            Cycles(8 * 32 * 32) * 2);
  EXPECT_EQ(run({"compiler.mode=best"}, {}).total.cycles, run({}, CompilerMode::Best).total.cycles);
  EXPECT_EQ(run({"compiler.mode=best"}, CompilerMode::Xla).total.cycles, run({}, {}).total.cycles);
  EXPECT_THAT(run({"mxu.dataflow=os"}, {}).warnings,
              testing::ElementsAre(HasSubstr("--compiler best")));
  EXPECT_THAT(run({"mxu.dataflow=os"}, CompilerMode::Best).warnings, testing::IsEmpty());
  EXPECT_THAT(
      simulate(graph, load_chip("textbook"), {.compile = {.compiler = CompilerMode::Xla}}).warnings,
      testing::ElementsAre(HasSubstr("has no effect")));
}

TEST(XlaBehaviour, NoPresetIsWarnedOfItsOwnArraysOrMemory) {
  for (const char* chip :
       {"tpu-v1", "tpu-v2", "tpu-v3", "tpu-v4", "tpu-v5e", "tpu-v5p", "tpu-v6e"}) {
    EXPECT_THAT(run_warnings(load_chip(chip), {}), testing::IsEmpty()) << chip;
  }
}

TEST(XlaBehaviour, SerialStepsKeepTheArraysAndTheVectorUnitApart) {
  const auto overlap = [](const char* key) {
    const Cost cost = simulate(matmul_graph(2048, 2048, 2048), load_chip("tpu-v3", {key}),
                               {.compile = {Precision::Float16}})
                          .total;
    return cost.busy[Unit::Vector] - cost.breakdown[Cause::Vector] - cost.breakdown[Cause::OnChip];
  };
  EXPECT_EQ(overlap("compiler.serial_steps=true"), Cycles(0));
  EXPECT_GT(overlap("compiler.serial_steps=false"), Cycles(0));
}

}  // namespace
}  // namespace tpusim
