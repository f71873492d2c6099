// The host: its input pipeline, its RAM and the prices; and the sweep that compares machines.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "sim/support/files.h"
#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST(InputPipeline, FollowsTheHostsCoresAndItsLink) {
  const auto job = [](const std::string& options) {
    return result_of("tpusim run mlp --train --batch 100 --examples 100000 " + options)["schedule"];
  };
  const json slow = job("--host-time 10ms --set host.cores=4");
  EXPECT_DOUBLE_EQ(slow["input_rate"], 400);
  EXPECT_DOUBLE_EQ(slow["epoch_seconds"], 250);
  EXPECT_EQ(slow["input_bound"], true);
  // A v3-32 has four hosts of 96 cores.
  EXPECT_DOUBLE_EQ(job("--host-time 1s -c v3-32")["input_rate"], 4 * 96);
  // An example is 1024 features of bf16 and a label of int32.
  EXPECT_DOUBLE_EQ(job("--host-time 1us --set host.bandwidth=2052KB/s")["input_rate"], 1000);
  EXPECT_DOUBLE_EQ(job("--host-time 10ms --input-rate 7")["input_rate"], 7);
  EXPECT_TRUE(job("")["input_rate"].is_null());
}

TEST(InputPipeline, MakesAnEpochAFloorUntilItIsGiven) {
  const std::string job = "tpusim run mlp --train --examples 1000";
  EXPECT_THAT(run_script(job).out, ContainsRegex("Epoch .* a floor"));
  EXPECT_THAT(run_script(job + " --host-time 1ms").out, testing::Not(HasSubstr("floor")));
  EXPECT_THAT(run_script(job + " --host-time 5").err, HasSubstr("--host-time"));
}

constexpr int64_t kMlpParameters = 16'737'256;

TEST(HostRam, HoldsAModelForEachProcessAndTwoBatchesForEachDevice) {
  const auto host = [](const std::string& options) {
    return result_of("tpusim run mlp --batch 4 --precision float32 -c v3-32 " + options)["host"];
  };
  const int64_t batches = int64_t{8} * 2 * 4 * 1024 * 4;
  EXPECT_EQ(host("")["peak_bytes"], 4 * kMlpParameters + batches);
  EXPECT_EQ(host("--processes 8")["peak_bytes"], kMlpParameters * 8 * 4 + batches);
  // A host loads only the shards of its own 8 devices of the 32, and biases are not sharded.
  const int64_t biases = 4 * 2048 + 1000;
  EXPECT_EQ(host("--mesh fsdp=32")["model_bytes"],
            ((kMlpParameters - biases) / 32 + biases) * 8 * 4);
}

// Beside 67 MB of weights, 100 MB hold 16 batches of 1006 examples of 2052 bytes.
TEST(HostRam, IsNamedWhenItRunsOutWithARemedyThatWorks) {
  for (const auto& [job, remedy] :
       {std::pair<std::string, std::string>{"--batch 4 --processes 8 --set host.ram=400MB",
                                            "--processes 1"},
        {"--batch 4096 --set host.ram=100MB", "--batch 1006"},
        {"--batch 4 --set host.ram=10MB", "--set host.ram=1GB"}}) {
    for (const char* command : {"run", "fit"}) {
      const std::string out =
          run_script(fmt::format("tpusim {} mlp --train -c v3-8 {}", command, job)).out;
      EXPECT_THAT(out, testing::StartsWith("THE HOST RUNS OUT"));
      EXPECT_THAT(out, HasSubstr(remedy + "\n"));
    }
    const json result = result_of("tpusim run mlp --train -c v3-8 --examples 9 " + job);
    EXPECT_EQ(result["memory"]["fits"], true);
    EXPECT_EQ(result["host"]["fits"], false);
    EXPECT_TRUE(result["schedule"]["cost"].is_null());
  }
  EXPECT_EQ(
      result_of("tpusim run mlp --train -c v3-8 --set host.ram=100MB --batch 1006")["host"]["fits"],
      true);
  EXPECT_EQ(
      result_of("tpusim run mlp --train -c v3-8 --set host.ram=100MB --batch 1007")["host"]["fits"],
      false);
}

TEST(HostKeys, OnlyTheDispatchLeavesTheMeasurementsBehind) {
  const std::string job = "tpusim run mobilenet-v2 -c v100 --set ";
  EXPECT_EQ(result_of(job + "host.ram=64GB")["accuracy"]["rows"], 14);
  EXPECT_TRUE(result_of(job + "host.dispatch=1ms")["accuracy"]["mean_error"].is_null());
}

TEST(Prices, AreThePresetsUnlessGiven) {
  const auto job = [](const std::string& options) {
    return result_of("tpusim run mlp --examples 1000 --input-rate 1 " + options)["schedule"];
  };
  EXPECT_NEAR(job("-c t4")["cost"], 0.35 * 1000 / 3600, 1e-9);
  EXPECT_NEAR(job("-c v5e-8")["cost"], 8 * 1.2 * 1000 / 3600, 1e-9);
  EXPECT_NEAR(job("-c t4 --price 3.6")["cost"], 1, 1e-9);
  EXPECT_TRUE(job("-c textbook")["cost"].is_null());
  EXPECT_THAT(run_script("tpusim run mlp --examples 9 -c t4").out, HasSubstr("(USD, 2021)"));
}

TEST(MachinesSweep, GivesEachMachineItsLargestBatchAndTheFiguresOfThatRun) {
  const TempDir folder;
  folder.write("s.yaml",
               "workloads: [vector]\noptions: {examples: 1000000, epochs: 3, host-time: 1 "
               "ms}\naxes: machines\n");
  const ProgramRun sweep = run_tpusim({"sweep", "s.yaml", "-o", "out"}, {.folder = folder.path()});
  ASSERT_EQ(sweep.status, 0) << sweep.err;
  const std::string job = "vector -c t4 --precision float32 --set host.ram=unlimited";
  const int64_t on_device = result_of("tpusim fit " + job)["memory"]["max_batch"];
  // The host's 29 GB hold two batches of two fp32 inputs.
  const int64_t batch =
      std::min(on_device, 29'000'000'000 / (int64_t{2} * 2 * 12 * 1024 * 1024 * 4));
  EXPECT_THAT(sweep.out,
              ContainsRegex(fmt::format("t4, float32 +{} .* the input pipeline", batch)));
  const json run = result_of(fmt::format(
      "tpusim run {} --batch {} --examples 1000000 --epochs 3 --host-time 1ms", job, batch));
  EXPECT_THAT(
      read_text_file(folder.path("out/results.csv")),
      HasSubstr(fmt::format(",{},{},", batch, run["schedule"]["epoch_seconds"].get<double>())));
}

TEST(MachinesSweep, RefusesAxesThatNameNoBundledSweep) {
  const TempDir folder;
  folder.write("s.yaml", "workloads: [mlp]\naxes: machine\n");
  EXPECT_THAT(run_tpusim({"sweep", "s.yaml", "--dry-run"}, {.folder = folder.path()}).err,
              testing::AllOf(HasSubstr("s.yaml:2"), HasSubstr("machines")));
}

}  // namespace
}  // namespace tpusim
