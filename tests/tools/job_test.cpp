// Planning a training job: its global batch, its tokens, offloading, Adafactor and the experts'
// capacity.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;

json job_of(const std::string& arguments, const ProgramSetting& setting = {}) {
  return result_of("tpusim run " + arguments, setting);
}

json transfers(const json& result, const std::string& kind) {
  const auto found = std::ranges::find_if(result["collectives"],
                                          [&](const json& row) { return row["kind"] == kind; });
  return found == result["collectives"].end() ? json() : *found;
}

constexpr const char* kDeepDecoder =
    "decoder --dim depth=8,width=1024,hidden=2048,heads=8,vocabulary=4096 --train --attention "
    "flash ";

TEST(GlobalBatch, IsTheBatchOfAllReplicas) {
  EXPECT_EQ(job_of("mlp --train -c v5e-8 --global-batch 256")["total"],
            job_of("mlp --train -c v5e-8 --batch 32")["total"]);
  EXPECT_EQ(job_of("mlp --train -c v5e-8 --slices 2 --accumulate 4 --global-batch 256")["batch"],
            4);
  EXPECT_EQ(job_of("mlp --global-batch 7")["batch"], 7);
  for (const auto& [options, cause] :
       {std::pair<std::string, std::string>{"-c v5e-8 --global-batch 100", "such as 104"},
        {"--global-batch 8 --batch 8", "only one"},
        {"--tokens 1M", "give --examples"},
        {"--tokens 1M --examples 5", "only one"},
        {"--examples 1.5e0", "not a whole number"},
        {"--examples 1e30", "out of range"},
        {"--offload activations", "add --train"},
        {"--train --offload weights", "activations"},
        {"--capacity-factor 1", "has none"}}) {
    const ProgramRun run = run_script("tpusim run mlp " + options);
    EXPECT_EQ(run.status, 2) << options;
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
}

TEST(GlobalBatch, TheChosenPlanIsAsFastAsAnyThatFitsAndItsRowsCanBeRepeated) {
  const std::string job = kDeepDecoder + std::string("-c v5e-4 --set hbm.capacity=1.25GiB ");
  const json best = job_of(job + "--mesh auto --global-batch 32");
  EXPECT_EQ(best["memory"]["fits"], true);
  EXPECT_GT(best["meshes"].size(), 2);
  for (const json& row : best["meshes"]) {
    EXPECT_EQ(row["global_batch"], 32);
    const std::string mesh = job + "--mesh " + row["mesh"].get<std::string>();
    EXPECT_EQ(job_of(fmt::format("{} --batch {} {}", mesh, row["batch"].get<int>(),
                                 row["flags"].get<std::string>()))["total"]["seconds"],
              row["seconds"]);
    EXPECT_EQ(job_of(mesh + " --global-batch 32")["total"]["seconds"], row["seconds"]);
  }
  int fitting = 0;
  for (const auto& [mesh, examples] : {std::pair{"fsdp=4", 8}, {"fsdp=2,tp=2", 16}}) {
    for (const char* policy : {"none", "minimal", "full"}) {
      for (const int batch : {1, 2, 8}) {
        const json other =
            job_of(fmt::format("{}--mesh {} --checkpoint {} --batch {} --accumulate {}", job, mesh,
                               policy, batch, examples / batch));
        if (other["memory"]["fits"] == true) {
          ++fitting;
          EXPECT_LE(best["total"]["seconds"], 1.02 * other["total"]["seconds"].get<double>())
              << mesh << policy << batch;
        }
      }
    }
  }
  EXPECT_THAT(fitting, testing::AllOf(testing::Gt(4), testing::Lt(18)));
}

TEST(GlobalBatch, OffloadsOnlyWhatNothingElseMakesFit) {
  // The weights and their gradients take 0.7 GiB, and Adam's state as much again.
  const std::string job = kDeepDecoder + std::string("--set hbm.capacity=1.75GiB --global-batch 2");
  const json result = job_of(job);
  EXPECT_EQ(result["memory"]["fits"], true);
  EXPECT_EQ(result["chosen"]["offload"], "optimizer");
  EXPECT_EQ(job_of(job + " --offload none")["memory"]["fits"], false);
  EXPECT_EQ(job_of(job + " --set host.ram=100MB")["memory"]["fits"], false);
}

TEST(Tokens, GiveTheStepsTheDaysAndTheCost) {
  const std::string job = "gpt2 --dim depth=1 --train -c v5e-8 --batch 2 --seq 1024 --price 2 ";
  const json result = job_of(job + "--tokens 15T");
  const int64_t steps = 915'527'344;  // 15e12 / (8 x 2 x 1024), rounded up
  EXPECT_EQ(result["schedule"]["steps_per_epoch"], steps);
  EXPECT_NEAR(result["schedule"]["cost"],
              steps * result["total"]["seconds"].get<double>() / 3600 * 8 * 2, 1e-3);
  EXPECT_THAT(run_script("tpusim run " + job + "--tokens 1e12").out,
              testing::ContainsRegex("Time to finish .* days"));
  for (const auto& [text, count] : {std::pair{"1.28M", 1'280'000.0},
                                    {"1.5e13", 15e12},
                                    {"0.3b", 3e8},
                                    {"2E3", 2000.0},
                                    {"7k", 7000.0}}) {
    EXPECT_EQ(job_of(fmt::format("mlp --examples {}", text))["options"]["examples"], count) << text;
  }
}

TEST(Offload, MovesEachSavedInputOutAndBackAndFreesItsMemory) {
  const std::string job = kDeepDecoder + std::string("-c tpu-v6e --batch 64 --checkpoint full ");
  const json kept = job_of(job);
  const json moved = job_of(job + "--offload activations --set host.bandwidth=128GB/s");
  // The inputs of 8 blocks are saved, with the last one's result, and the one that is needed first
  // stays.
  const int64_t each = int64_t{64} * 1024 * 1024 * 2;
  EXPECT_EQ(moved["host"]["offloaded_bytes"], 8 * each);
  EXPECT_EQ(transfers(moved, "offload")["bytes"], 8 * each);
  EXPECT_EQ(transfers(moved, "reload")["bytes"], 8 * each);
  // Six inputs leave the peak, which moves to the first block, where the weights' gradients take
  // the room of two.
  EXPECT_LE(moved["memory"]["peak_bytes"], kept["memory"]["peak_bytes"].get<int64_t>() - 4 * each);
  EXPECT_EQ(moved["total"]["macs"], kept["total"]["macs"]);
  EXPECT_EQ(moved["total"]["link_bytes"], 0);
  EXPECT_NEAR(moved["total"]["seconds"].get<double>() / kept["total"]["seconds"].get<double>(), 1,
              0.02);

  const json slow = job_of(job + "--offload activations --set host.bandwidth=100MB/s");
  // One tensor returns while the last is still leaving.
  EXPECT_NEAR(slow["total"]["seconds"], 15 * each / 100e6, 0.2);
  EXPECT_EQ(slow["total"]["bound"], "host");
  EXPECT_EQ(slow["total"]["breakdown"]["interconnect"], 0);
  EXPECT_EQ(transfers(slow, "offload")["exposed_cycles"].get<int64_t>() +
                transfers(slow, "reload")["exposed_cycles"].get<int64_t>(),
            slow["total"]["breakdown"]["host"]);
}

TEST(Offload, KeepsTheOptimizersStateOnTheHostAlsoInAProgram) {
  const TempDir folder;
  const ProgramSetting here{.folder = folder.path()};
  const std::string job =
      "mlp --dim depth=16,features=2048,classes=2048 --train --optimizer adam --offload optimizer "
      "--set host.bandwidth=16GB/s ";
  const json moved = job_of(job);
  const int64_t state = int64_t{17} * 2048 * 2048 * 2 * 4;
  EXPECT_EQ(moved["host"]["offloaded_bytes"], state);
  EXPECT_LT(moved["memory"]["by_category"]["optimizer_state"], state / 2);
  // The two directions of a link of 16 GB/s work at the same time.
  EXPECT_NEAR(moved["total"]["seconds"], 1.15 * state / 16e9, 0.15 * state / 16e9);
  EXPECT_EQ(job_of(job + "--set host.ram=400MB")["host"]["fits"], false);
  ASSERT_EQ(run_script("tpusim compile " + job + "-o a.program", here).status, 0);
  EXPECT_EQ(job_of("a.program", here)["total"]["breakdown"], moved["total"]["breakdown"]);
}

TEST(Offload, LetsGooglesRecipesForV6eFit) {
  for (const auto& [chips, batch] : {std::pair{8, 3}, {64, 5}}) {
    const std::string job = fmt::format(
        "llama3-8b -c v6e-{0} --mesh fsdp={0} --train --seq 8192 --batch {1} --attention flash "
        "--checkpoint qkv",
        chips, batch);
    EXPECT_EQ(job_of(job)["memory"]["fits"], false);
    const json moved = job_of(job + " --offload activations");
    EXPECT_EQ(moved["memory"]["fits"], true);
    EXPECT_EQ(moved["host"]["fits"], true);
  }
}

TEST(Adafactor, KeepsARowAndAColumnForEachMatrix) {
  const json result = job_of("mlp --train --optimizer adafactor -c textbook --precision float32");
  const int64_t sides = (1024 + 2048) + 3 * (2048 + 2048) + (2048 + 1000);
  const int64_t biases = 4 * 2048 + 1000;
  EXPECT_EQ(result["memory"]["by_category"]["optimizer_state"], 4 * (sides + biases));
}

TEST(CapacityFactor, PadsOrDropsEachExpertsRows) {
  const std::string job =
      "decoder --dim depth=1,width=512,hidden=1024,heads=4,head=0,experts=8 --seq 2048 -c v5e-4 ";
  const auto gate = [&](const std::string& options) {
    const json layers = job_of(job + options)["layers"];
    return *std::ranges::find(layers, "layer.0/mixture/experts/gate",
                              [](const json& layer) { return layer["name"]; });
  };
  // An even share is 2048 x 2 / 8 = 512 rows, and no expert is routed below half of that or above
  // twice.
  const int64_t of_row = int64_t{512} * 1024;
  const json padded = gate("--capacity-factor 2");
  EXPECT_EQ(padded["shapes"], "8x1024x512, 8x512x1024 -> 8x1024x1024");
  EXPECT_EQ(padded["macs"], 4096 * of_row);
  EXPECT_EQ(gate("--capacity-factor 0.5")["macs"], 2048 * of_row);
  EXPECT_EQ(gate("--capacity-factor 1.25 --mesh ep=2,tp=2 --train")["shapes"],
            "4x1280x512, 4x512x512 -> 4x1280x512");
}

TEST(Slices, ReachTheWholePodOfV5p) {
  const json result = job_of("mlp -c v5p-17920 --train");
  EXPECT_EQ(result["devices"], 8960);
  EXPECT_EQ(result["slice"]["shape"], "16x20x28");
}

}  // namespace
}  // namespace tpusim
