#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/result_of.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;

TEST(Fit, ItsBatchFitsInARunAndTheNextDoesNot) {
  for (const std::string options :
       {"", " --train", " --train --remat", " --train --optimizer adam --accumulate 2"}) {
    const std::string job =
        "mobilenet-v2 --image-size 64 --set hbm.reserved=0B --set hbm.capacity=256MiB" + options;
    const json memory = result_of("tpusim fit " + job)["memory"];
    const int64_t batch = memory["max_batch"];
    const auto run = [&](int64_t at) {
      return result_of("tpusim run " + job + " --batch " + std::to_string(at))["memory"];
    };
    const json at_most = run(batch);
    EXPECT_EQ(at_most["fits"], true) << options;
    EXPECT_EQ(at_most["peak_bytes"], memory["peak_bytes"]) << options;
    EXPECT_NE(run(batch + 1)["verdict"], at_most["verdict"]) << options;
  }
}

TEST(Fit, GivesBothAnswersAndRunAgreesWithEach) {
  const std::string job =
      "mobilenet-v2 --image-size 64 --train --set hbm.reserved=0B --set hbm.capacity=256MiB";
  const json memory = result_of("tpusim fit " + job)["memory"];
  const int64_t plain = memory["max_batch"];
  const int64_t most = memory["max_batch_with_remat"];
  const auto run = [&](int64_t batch, const char* flag = "") {
    return result_of("tpusim run " + job + flag + " --batch " + std::to_string(batch));
  };
  EXPECT_EQ(run(plain)["memory"]["verdict"], "fits");
  EXPECT_EQ(run(most)["memory"]["verdict"], "fits with recomputation");
  EXPECT_EQ(run(most + 1)["memory"]["verdict"], "does not fit");
  const json without = run(most, " --no-remat");
  EXPECT_NEAR(
      run(most)["total"]["seconds"].get<double>() / without["total"]["seconds"].get<double>(),
      1 + memory["remat_time_cost"].get<double>(), 1e-9);
  EXPECT_THAT(run_script("tpusim fit " + job).out, HasSubstr("With recomputation"));
}

TEST(Fit, AgreesWithRunWhereAttentionIsOpen) {
  const std::string job = "bert-block --seq 2048 --set hbm.reserved=0B --set hbm.capacity=1GiB";
  const auto verdict = [&](const std::string& options, int64_t batch) {
    return result_of("tpusim run " + job + options + " --batch " +
                     std::to_string(batch))["memory"]["verdict"];
  };
  const int64_t inference = result_of("tpusim fit " + job)["memory"]["max_batch"];
  EXPECT_EQ(verdict("", inference), "fits");
  EXPECT_EQ(verdict("", inference + 1), "does not fit");
  EXPECT_EQ(verdict(" --attention eager", inference), "does not fit");

  const json training = result_of("tpusim fit " + job + " --train")["memory"];
  EXPECT_EQ(verdict(" --train", training["max_batch"]), "fits");
  EXPECT_NE(verdict(" --train", training["max_batch_with_remat"]), "does not fit");
  EXPECT_EQ(verdict(" --train", training["max_batch_with_remat"].get<int64_t>() + 1),
            "does not fit");
}

// Bello et al., "Revisiting ResNets", give 7.3 GB for the first. People have trained the second.
TEST(Fit, AgreesWithWhatIsKnownOfRealTraining) {
  EXPECT_NEAR(
      result_of("tpusim fit resnet-rs --image-size 256 --dim depth1=4,depth2=36,depth3=72,"
                "depth4=4 --train --precision mixed_bfloat16 --batch 32")["memory"]["peak_bytes"],
      7.3e9, 0.25 * 7.3e9);
  EXPECT_GE(result_of("tpusim fit efficientnet-b4 --image-size 512 --train --optimizer adam "
                      "--precision float32")["memory"]["max_batch"],
            16);
}

TEST(Fit, MixedPrecisionRaisesTheLargestBatch) {
  const std::string command = "tpusim fit resnet50 --train --precision ";
  EXPECT_GT(result_of(command + "mixed_bfloat16")["memory"]["max_batch"],
            result_of(command + "float32")["memory"]["max_batch"]);
}

TEST(Fit, AModelTooLargeForBatchOneGetsItsFootprintAndShortfall) {
  const ProgramRun run = run_tpusim({"fit", "llama3-8b", "--train"});
  EXPECT_EQ(run.status, 0);
  for (const char* text :
       {"no batch fits", "Peak at batch 1", "Shortfall", "weights", "Host RAM"}) {
    EXPECT_THAT(run.out, HasSubstr(text));
  }
  // The right operand alone has 2^28 elements of 2 bytes.
  const json memory = result_of(
      "tpusim fit matmul:8x16384x16384 --set hbm.reserved=0B --set hbm.capacity=256MiB")["memory"];
  EXPECT_EQ(memory["max_batch"], 0);
  EXPECT_GT(memory["shortfall_bytes"], 256 << 20);
  EXPECT_EQ(memory["largest_tensors"][0]["unpadded_bytes"], 512 << 20);
}

TEST(Fit, TheFootprintIsThatOfTheBatchGiven) {
  const json memory = result_of("tpusim fit mlp --batch 3")["memory"];
  EXPECT_EQ(memory["batch"], 3);
  EXPECT_EQ(memory["max_batch"], result_of("tpusim fit mlp")["memory"]["max_batch"]);
}

TEST(Fit, UnlimitedMemoryHasNoLargestBatch) {
  EXPECT_TRUE(result_of("tpusim fit mlp -c textbook")["memory"].at("max_batch").is_null());
}

TEST(Fit, AFixedBatchIsTheLargest) {
  const json memory =
      result_of("tpusim import mlp --batch 6 -o a.yaml; tpusim fit a.yaml")["memory"];
  EXPECT_EQ(memory["max_batch"], 6);
  EXPECT_EQ(memory["fixed_batch"], true);
}

TEST(TimeToFinish, CountsStepsOfTheGlobalBatch) {
  const json result = result_of(
      "tpusim run mlp --train --batch 4 --accumulate 2 --replicas 8 --examples 640 --epochs 3");
  EXPECT_EQ(result["schedule"]["steps_per_epoch"], 10);
  EXPECT_DOUBLE_EQ(result["schedule"]["total_seconds"],
                   30 * result["total"]["seconds"].get<double>());
  EXPECT_GT(result["phases"]["exchange"]["link_bytes"], 0);
}

TEST(Options, TakePeoplesSpellingsAndSuggestOnlyPlausibleNames) {
  EXPECT_EQ(result_of("tpusim run gpt2 --dim depth=1 --seq 1k --precision mixed-BF16 --train "
                      "--optimizer adamw --examples 60k")["options"],
            result_of("tpusim run gpt2 --dim depth=1 --seq 1024 --precision mixed_bfloat16 --train "
                      "--optimizer adam --examples 60000")["options"]);
  EXPECT_THAT(run_script("tpusim run mlp --set mxu.dataflow=rs").err,
              HasSubstr("'rs'; choose from: ws"));
  EXPECT_THAT(run_script("tpusim run --help").out,
              testing::ContainsRegex("Training:\n +--train.*Many devices:"));
}

TEST(TrainingOptions, ThoseThatContradictOrWouldBeIgnoredAreRefusedWithTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"run mlp --optimizer adam", "add --train"},
      {"run mlp --accumulate 2", "add --train"},
      {"fit mlp --remat", "add --train"},
      {"run mlp --train --sync-batch-norm", "give --replicas"},
      {"run mlp --train --precision int8", "--precision mixed_bfloat16"},
      {"run gpt2 --train --phase decode", "leave one of them out"},
      {"run mlp --epochs 2", "add --examples"},
      {"run mlp --price 2", "add --examples"},
      {"run mlp --input-rate 0", "out of range"},
      {"run mlp --replicas 65537", "65536"},
      {"run mlp --train --accumulate 4097", "4096"},
      {"fit mlp --examples 5", "unknown option"},
      {"show mlp --train", "unknown option"},
      {"import mlp --replicas 2", "unknown option"},
  };
  for (const auto& [command, fix] : cases) {
    const ProgramRun run = run_script("tpusim " + command);
    EXPECT_EQ(run.status, 2) << command;
    EXPECT_THAT(run.err, HasSubstr(fix)) << command;
  }
}

}  // namespace
}  // namespace tpusim
