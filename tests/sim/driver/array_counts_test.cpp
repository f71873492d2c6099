#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "tests/support/cases.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

/// 10 x 12 times 12 x 6 on a 4x4 array, which runs at its nominal voltage.
Cost small_matmul(const std::string& dataflow) {
  const ChipConfig chip =
      load_chip("textbook", {"mxu.rows=4", "mxu.cols=4", "vmem.capacity=1 MiB",
                             "dvfs.nominal_clock=1 GHz", "mxu.dataflow=" + dataflow});
  return simulate(matmul_graph(10, 6, 12), chip).total;
}

TEST(Accesses, WeightStationaryReadsEachWeightOnce) {
  const Cost cost = small_matmul("ws");
  EXPECT_EQ(cost.accesses.vmem_reads.values, (std::array<int64_t, 3>{72, 240, 60}));
  EXPECT_EQ(cost.accesses.vmem_writes.values, (std::array<int64_t, 3>{72, 120, 60}));
  EXPECT_EQ(cost.accesses.accumulator_writes, 3 * 60);
  EXPECT_EQ(cost.accesses.accumulator_reads, 2 * 60 + 60);
  EXPECT_DOUBLE_EQ(cost.mapping_efficiency, 6.0 / 8);
}

TEST(Accesses, InputStationaryReadsEachInputOnce) {
  const Cost cost = small_matmul("is");
  EXPECT_EQ(cost.accesses.vmem_reads.values, (std::array<int64_t, 3>{216, 120, 60}));
  EXPECT_DOUBLE_EQ(cost.mapping_efficiency, 10.0 / 12);
}

TEST(Accesses, OutputStationaryWritesEachSumOnce) {
  const Cost cost = small_matmul("os");
  EXPECT_EQ(cost.accesses.vmem_reads.values, (std::array<int64_t, 3>{216, 240, 60}));
  EXPECT_EQ(cost.accesses.accumulator_writes, 60);
  EXPECT_DOUBLE_EQ(cost.mapping_efficiency, 60.0 / (12 * 8));
}

TEST(Energy, IsEachCountTimesItsPublishedCost) {
  const Cost cost = small_matmul("ws");
  const auto picojoules = [&](Component part) { return cost.energy[part] * 1e12; };
  constexpr double kTraffic = 2 * (120 + 72 + 60);
  EXPECT_NEAR(picojoules(Component::Mxu), 720 * (0.21 + 0.38), 1e-6);
  EXPECT_NEAR(picojoules(Component::Accumulators), 360 * 0.5 * 8.5, 1e-6);
  // Four ports and eight banks make five levels of switches, of 0.1 pJ each.
  EXPECT_NEAR(picojoules(Component::Vmem), (kTraffic + 2 * (240 + 72) + 4 * 60) / 8 * 14.5, 1e-6);
  EXPECT_NEAR(picojoules(Component::Hbm), kTraffic / 8 * 350, 1e-6);
  const double idle = cost.static_energy_joules * 1e12;
  EXPECT_GT(idle, 0);
  EXPECT_NEAR(cost.tflops_per_watt, 1440 / (424.8 + 1530 + 2479.5 + 22050 + idle), 1e-9);
}

TEST(Arithmetic, EachPassAndEachRateScalesTheTimeInTheArrays) {
  const auto matrix_cycles = [](const CompileOptions& options,
                                const std::vector<std::string>& keys) {
    const Result result =
        simulate(matmul_graph(512, 256, 256), load_chip("textbook", keys), {.compile = options});
    return result.total.breakdown[Cause::Matrix].count();
  };
  const int64_t one_pass = 2048;
  EXPECT_EQ(matrix_cycles({Precision::Float32}, {}), one_pass);
  EXPECT_EQ(matrix_cycles({Precision::Float32, MatmulPrecision::High}, {}), 3 * one_pass);
  EXPECT_EQ(matrix_cycles({Precision::Float32, MatmulPrecision::Highest}, {}), 6 * one_pass);
  EXPECT_EQ(matrix_cycles({Precision::Float32}, {"mxu.rate.float32=1/8"}), 8 * one_pass);
  EXPECT_EQ(matrix_cycles({Precision::Int8}, {"mxu.rate.int8=2"}), one_pass / 2);
}

/// Each row is rows, cols, dataflow, the columns of a topology row, and SCALE-Sim's last cycle.
void expect_scalesim_cycles(const std::string& path, const std::string& header) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  const TempDir folder;
  int rows = 0;
  for (; std::getline(file, line); ++rows) {
    std::istringstream cells(line);
    std::vector<std::string> keys{"mxu.rows=", "mxu.cols=", "mxu.dataflow="};
    for (std::string& key : keys) {
      std::string cell;
      std::getline(cells, cell, ',');
      key += cell;
    }
    const auto begin = static_cast<size_t>(cells.tellg());
    const size_t end = line.rfind(',');
    const std::string topology = folder.write(
        "layer.csv", fmt::format("{}\nlayer,{}\n", header, line.substr(begin, end - begin)));
    const int64_t drain = keys[2].ends_with("os") ? 1 : 0;
    EXPECT_EQ(simulate(load_chip("textbook", keys), {.workload = topology}).total.cycles.count(),
              std::stoll(line.substr(end + 1)) + 1 + drain)
        << line;
  }
  EXPECT_GT(rows, 20);
}

TEST(Textbook, TakesScaleSimsCycles) {
  if (shared_data("scalesim").empty()) {
    GTEST_SKIP() << "SCALE-Sim's reference cycles are not beside the checkout";
  }
  expect_scalesim_cycles(shared_data("scalesim/matmul_cycles.csv"), "Layer,M,N,K");
  expect_scalesim_cycles(shared_data("scalesim/conv_cycles.csv"),
                         "Layer,Height,Width,Filter Height,Filter Width,Channels,Filters,Stride");
}

}  // namespace
}  // namespace tpusim
