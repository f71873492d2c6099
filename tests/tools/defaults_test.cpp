// What the user leaves open is chosen as in practice.
#include <gmock/gmock.h>

#include "sim/support/files.h"
#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr double kGiB = 0x1p30;

TEST(Defaults, AStepThatFitsOnlyWithRecomputationHasIt) {
  const std::string job = "tpusim run resnet50 --train --batch 64 --set hbm.capacity=2GiB";
  const json usual = result_of(job);
  EXPECT_EQ(usual["memory"]["fits"], true);
  EXPECT_EQ(usual["memory"]["verdict"], "fits with recomputation");
  EXPECT_EQ(usual["total"], result_of(job + " --remat")["total"]);
  EXPECT_THAT(run_script(job).out, HasSubstr("To fit HBM: recomputation"));

  const json without = result_of(job + " --no-remat");
  EXPECT_EQ(without["memory"]["fits"], false);
  EXPECT_EQ(without["memory"]["verdict"], "fits with recomputation");
  EXPECT_LT(without["total"]["cycles"], usual["total"]["cycles"]);
  EXPECT_THAT(run_script(job + " --remat --no-remat").err, HasSubstr("give only one"));
  EXPECT_THAT(run_script("tpusim run mlp --no-remat").err, HasSubstr("no effect without --train"));
}

TEST(Defaults, AnExplicitCheckpointIsNotOverridden) {
  const std::string job = "tpusim run resnet50 --train --batch 64 --checkpoint none";
  const json small = result_of(job + " --set hbm.capacity=2GiB");
  EXPECT_EQ(small["memory"]["fits"], false);
  EXPECT_EQ(small["memory"]["peak_bytes"], result_of(job)["memory"]["peak_bytes"]);
}

TEST(Defaults, RecomputationFallsBackToWholeBlocks) {
  const json result = result_of(
      "tpusim run llama3-8b -c v6e-8 --mesh fsdp=8 --train --optimizer adam --precision bfloat16 "
      "--attention flash --seq 8192 --batch 2");
  EXPECT_EQ(result["memory"]["verdict"], "fits with recomputation");
  EXPECT_LE(result["memory"]["peak_bytes"], 31.25 * kGiB);
  EXPECT_TRUE(result["chosen"].contains("checkpoint"));
}

// The scores of 12 heads and 32k tokens take 24 GiB.
TEST(Defaults, FlashAttentionIsTakenOnlyWhereEagerDoesNotFit) {
  EXPECT_EQ(result_of("tpusim run bert-block --seq 1k")["attention"], "eager");
  const json flash = result_of("tpusim run bert-block --seq 32k");
  EXPECT_EQ(flash["attention"], "flash");
  EXPECT_EQ(flash["memory"]["verdict"], "fits");
  EXPECT_EQ(result_of("tpusim run bert-block --seq 32k --attention eager")["memory"]["fits"],
            false);
}

// Eight layers of Llama 3 8B and its two tables have 2.8 billion parameters: 5.2 GiB in bf16, and
// 41.7 GiB with fp32 gradients and Adam.
TEST(Defaults, ASliceTakesTheLeastShardingThatFits) {
  const std::string job = "llama3-8b --dim depth=8 -c v5e-8 --set hbm.reserved=0B";
  const std::string small = " --set hbm.capacity=2GiB --seq 128";
  EXPECT_EQ(result_of("tpusim run " + job)["mesh"], "dp=8");
  EXPECT_EQ(result_of("tpusim run " + job + small)["mesh"], "dp=2,tp=4");
  EXPECT_EQ(result_of("tpusim run " + job + " --train")["mesh"], "dp=2,fsdp=4");
  EXPECT_EQ(result_of("tpusim run " + job + " --train --mesh dp=8")["memory"]["fits"], false);
  EXPECT_EQ(result_of("tpusim serving " + job +
                      " --set hbm.capacity=2GiB --prompt 64 --generate 2")["chosen"]["mesh"],
            "dp=2,tp=4");
}

// 16 bytes for each of 8.03 billion parameters are 119.7 GiB.
TEST(Defaults, TheUsualRecipeForLlamaDoesNotFitOneChipAndHasNoMfuOrPrice) {
  const std::string job = "tpusim run llama3-8b -c tpu-v5p --train --examples 1000 --price 4";
  const json result = result_of(job);
  EXPECT_NEAR(result["memory"]["peak_bytes"].get<double>() / kGiB, 119.7, 0.5);
  EXPECT_EQ(result["setup"]["precision"], "mixed_bfloat16");
  EXPECT_EQ(result["setup"]["optimizer"], "adam");
  EXPECT_TRUE(result["mfu"].is_null());
  EXPECT_TRUE(result["schedule"]["cost"].is_null());
  EXPECT_THAT(run_script(job).out,
              AllOf(StartsWith("DOES NOT FIT: it needs 120 GiB"), HasSubstr("adam"),
                    Not(HasSubstr("MFU")), Not(HasSubstr("cost ")), Not(HasSubstr("FLOP"))));
  EXPECT_THAT(run_script("tpusim serving llama3-70b --prompt 8 --generate 2 --price 1").out,
              AllOf(StartsWith("DOES NOT FIT"), Not(HasSubstr("million"))));
}

TEST(Defaults, TracesAndConfigsTrainInMixedPrecisionUnlessTheyStateAType) {
  const TempDir folder;
  folder.write("config.json", R"({"model_type": "gpt2", "n_layer": 1, "torch_dtype": "float32"})");
  folder.write("open.yaml", "inputs: {x: [8, 64]}\nlayers: [dense: 8]\n");
  folder.write("typed.yaml", "type: float32\ninputs: {x: [8, 64]}\nlayers: [dense: 8]\n");
  const auto setup = [&](const std::string& command) {
    return result_of(command + " --train", {.folder = folder.path()})["setup"];
  };
  EXPECT_EQ(setup("tpusim run config.json --seq 8")["precision"], "mixed_bfloat16");
  EXPECT_EQ(setup("tpusim run open.yaml")["precision"], "mixed_bfloat16");
  EXPECT_EQ(setup("tpusim run open.yaml")["optimizer"], "momentum");
  EXPECT_EQ(setup("tpusim run open.yaml -c v100")["precision"], "mixed_float16");
  EXPECT_EQ(setup("tpusim run typed.yaml")["precision"], "float32");
  EXPECT_EQ(setup("tpusim import open.yaml -o again.yaml; tpusim run again.yaml")["precision"],
            "mixed_bfloat16");
}

// GPT-2's 124 million frozen parameters take 2 bytes each, and its adapters are small.
TEST(Defaults, FrozenWeightsHaveNoMasterCopy) {
  const json memory = result_of("tpusim run gpt2 --train --lora 1")["memory"];
  EXPECT_NEAR(memory["by_category"]["weights"].get<double>() / 124.44e6, 2, 0.2);
}

TEST(Defaults, AChipThatMultipliesOnlyIntegersRunsInInt8) {
  const json usual = result_of("tpusim run mlp -c edge-npu");
  EXPECT_EQ(usual["total"], result_of("tpusim run mlp -c edge-npu --precision int8")["total"]);
  EXPECT_EQ(usual["chosen"]["precision"], "int8");
  EXPECT_TRUE(usual["warnings"].empty());
}

TEST(Defaults, ASweepOfTheArraysCompilesWithBestUnlessItSaysOtherwise) {
  const TempDir folder;
  const auto sweep = [&](const std::string& text) {
    folder.write("sweep.yaml", "workloads: [bert-block]\n" + text);
    const ProgramRun run = run_script("tpusim sweep sweep.yaml -o out", {.folder = folder.path()});
    return run.out + read_text_file(folder.path("out/results.csv"));
  };
  const auto cycles = [](const std::string& compiler) {
    return "," +
           result_of("tpusim run bert-block --compiler " + compiler)["total"]["cycles"].dump() +
           ",";
  };
  EXPECT_THAT(sweep("axes: {mxu.rows: [64, 128]}"),
              AllOf(HasSubstr("Compiler: best"), HasSubstr(cycles("best"))));
  EXPECT_THAT(sweep("axes: {vmem.capacity: [16MiB]}"), HasSubstr(cycles("best")));
  EXPECT_THAT(sweep("options: {compiler: xla}\naxes: {mxu.rows: [128]}"), HasSubstr(cycles("xla")));
  EXPECT_THAT(
      sweep("axes: {hbm.capacity: [16GiB, 32GiB]}"),
      AllOf(HasSubstr(cycles("xla")), HasSubstr("hbm.capacity has no effect on any point")));
}

TEST(Defaults, AStepTooLargeForTheHostIsRefusedBeforeItIsMade) {
  const ProgramRun run = run_script("tpusim run llama3-8b --dim depth=12000 --train");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("the limit for training is 100000"));
}

}  // namespace
}  // namespace tpusim
