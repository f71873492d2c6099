// `tpusim serving` under load.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "sim/support/csv.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tests/support/browser.h"
#include "tests/support/result_of.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr const char* kSmallServer = "tpusim serving gpt2 --dim depth=2 -c tpu-v5e ";

json served(const std::string& options, const ProgramSetting& setting = {}) {
  return result_of(kSmallServer + options, setting)["serving"];
}

TEST(Server, OneRequestTakesWhatPlainRunsTakeAndTheHostsWork) {
  const std::string model = "llama3-8b -c tpu-v6e --attention flash ";
  const std::string one =
      "tpusim serving " + model + "--prompt 1000 --generate 3 --concurrency 1 --count 1";
  const json alone = result_of(one + " --set host.dispatch=0us")["serving"];
  const double prefill = result_of("tpusim run " + model + "--seq 1000")["total"]["seconds"];
  const double decode =
      result_of("tpusim run " + model + "--seq 1001 --phase decode")["total"]["seconds"];
  // A plain run has logits for every token, and the head has 7% of the weights.
  EXPECT_NEAR(alone["first_token_seconds"], 0.96 * prefill, 0.04 * prefill);
  EXPECT_NEAR(alone["seconds_per_token"], decode, 0.01 * decode);
  const ProgramRun with_host = run_script(one + " --set host.dispatch=100us --json");
  EXPECT_EQ(with_host.err, "");
  EXPECT_NEAR(json::parse(with_host.out)["serving"]["seconds_per_token"],
              alone["seconds_per_token"].get<double>() + (32 + 3) * 100e-6, 1e-9);
}

TEST(Server, ChunksOfAPromptCostAboutWhatTheWholeDoes) {
  const auto first_token = [](int tokens) -> double {
    return result_of(fmt::format(
        "tpusim serving llama3-8b --dim depth=4,vocabulary=1024 -c tpu-v5e --set host.dispatch=0us "
        "--prompt 16384 --generate 1 --concurrency 1 --count 1 --prefill-tokens {}",
        tokens))["serving"]["first_token_seconds"];
  };
  EXPECT_NEAR(first_token(2048) / first_token(16384), 1, 0.1);
}

TEST(Server, TheHighestRateKeepsToItsTargetsAndAHigherOneDoesNot) {
  const std::string requests = "--prompt 512 --generate 16 --batch 8 ";
  const std::string targets = " --max-first-token 20ms --max-per-token 5ms";
  const double rate = served(requests + targets)["max_rate"];
  const json at = served(fmt::format("{}--rate {}", requests, rate));
  EXPECT_LE(at["first_token_p99_seconds"], 0.02);
  EXPECT_LE(at["per_token_p99_seconds"], 0.005);
  EXPECT_GT(served(fmt::format("{}--rate {}", requests, 1.1 * rate))["first_token_p99_seconds"],
            0.02);
  const std::string more = fmt::format("{}--rate {}{}", requests, 2.5 * rate, targets);
  EXPECT_EQ(served(more)["devices_needed"], 3);
  EXPECT_THAT(run_script(kSmallServer + more).out, testing::StartsWith("OVERLOADED"));
  EXPECT_EQ(served(requests + "--max-per-token 1us")["max_rate"], 0);
}

// Each request takes over 20 ms, and a batch of them hardly longer.
TEST(Server, AShortRunIsNotCalledOverloaded) {
  const std::string job =
      kSmallServer + std::string("--prompt 8 --generate 20 --rate 100 --count 1");
  EXPECT_THAT(run_script(job).out, testing::StartsWith("gpt2 on"));
}

TEST(Server, ReadsATraceFromAPipeOnAnyMesh) {
  for (const char* mesh : {"", "--mesh auto"}) {
    const json result = result_of(fmt::format(
        R"(printf 'ContextTokens,GeneratedTokens\n12,2\n' | tpusim serving gpt2 --dim depth=1 -c v5e-4 --requests /dev/stdin {})",
        mesh));
    EXPECT_EQ(result["serving"]["prompt"], 12);
  }
}

TEST(Server, ItsCacheIsWhatTheWeightsLeave) {
  const std::string job =
      "tpusim serving llama3-8b -c tpu-v6e --prompt 16192 --generate 192 --concurrency 64 --count "
      "64";
  const json result = result_of(job);
  // Nine tenths of 31.25 GiB, less 15 GiB of weights, hold 6 requests of 2 GiB and a step's
  // activations.
  EXPECT_EQ(result["memory"]["max_batch"], 6);
  EXPECT_LE(result["serving"]["mean_batch"], 6);
  EXPECT_LE(result["memory"]["peak_bytes"], 0.9 * 31.25 * 0x1p30);
  const ProgramRun cramped = run_script(job + " --memory-share 0.5");
  EXPECT_THAT(cramped.out, testing::StartsWith("DOES NOT FIT"));
  EXPECT_TRUE(result_of(job + " --memory-share 0.5")["serving"]["tokens_per_second"].is_null());
}

TEST(Server, ReadsTheTracesOfAzureBurstGptAndVidurAlike) {
  const TempDir folder;
  const ProgramSetting here{.folder = folder.path()};
  folder.write(
      "vidur.csv",
      "My "
      "trace\narrived_at,num_prefill_tokens,num_decode_tokens\n0,1.0E+02,8\n0.5,300.0,2\n2,20,5\n");
  folder.write("azure.csv",
               "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-12-31 "
               "23:59:59.2500000,100,8\r\n2024-01-01T02:00:01.25+02:00,20,5\r\n2023-12-31 "
               "23:59:59.75,300,2\r\n");
  folder.write("burst.csv",
               "Timestamp,Model,Request tokens,Response tokens,Log Type\n5,GPT-4,100,8,API "
               "log\n5.2,GPT-4,50,0,API log\n5.5,ChatGPT,300,2,API log\n7,GPT-4,20,5,API log\n");
  json expected = served("--requests vidur.csv", here);
  EXPECT_NEAR(expected["seconds"], 2.01, 0.01);
  EXPECT_NEAR(expected["tokens_per_second"], 15 / expected["seconds"].get<double>(), 1e-9);
  EXPECT_EQ(expected["prompt"], 140);
  for (const std::string file : {"azure.csv", "burst.csv"}) {
    expected["requests"] = file;
    EXPECT_EQ(served("--requests " + file, here), expected);
  }
  EXPECT_THAT(run_script(kSmallServer + std::string("--requests burst.csv"), here).err,
              HasSubstr("1 of the 4 requests"));
  EXPECT_NEAR(served("--requests vidur.csv --rate 0.1", here)["seconds"], 20.01, 0.01);
  EXPECT_EQ(served("--requests vidur.csv --count 2", here)["prompt"], 200);
}

TEST(Server, RefusesBadInputWithItsCause) {
  const TempDir folder;
  folder.write("bare.csv", "0,100,8\n");
  folder.write("words.csv", "ContextTokens,GeneratedTokens\n5,5\nmany,5\n");
  folder.write("time.csv", "TIMESTAMP,ContextTokens,GeneratedTokens\n15:46.7,5,5\n");
  for (const auto& [options, cause] :
       {std::pair<std::string, std::string>{"--requests bare.csv",
                                            "bare.csv:1: no column is named ContextTokens"},
        {"--requests words.csv", "words.csv:3: ContextTokens"},
        {"--requests time.csv", "'15:46.7' is not a time"},
        {"--requests words.csv --prompt 5", "leave --prompt out"},
        {"--prompt 5 --generate 5 --rate 1 --concurrency 1", "only one"},
        {"--prompt 5 --generate 5 --count 9", "add --rate or --concurrency"},
        {"--prompt 5 --generate 5 --max-per-token 50", "--max-per-token"},
        {"--prompt 5 --generate 2000 --rate 1 --count 1M", "smaller --count"},
        {"--prompt 1000 --generate 100 --rate 1", "has room for the tokens"}}) {
    const ProgramRun run = run_script(kSmallServer + options, {.folder = folder.path()});
    EXPECT_EQ(run.status, 2) << options;
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
}

TEST(Server, EveryMeshHasTheSameLoad) {
  const std::string job =
      "tpusim serving gpt2 --dim depth=2 -c v5e-4 --prompt 64 --generate 4 --mesh auto ";
  const json together = result_of(job + "--batch 2")["meshes"];
  EXPECT_GT(together.size(), 2);
  for (const json& mesh : together) {
    EXPECT_EQ(mesh["global_batch"], 8) << mesh;
  }
  const json arriving = result_of(job + "--rate 10 --count 100")["meshes"];
  EXPECT_EQ(arriving.size(), 3);
  for (const json& mesh : arriving) {
    EXPECT_NEAR(mesh["examples_per_second"], 10, 0.2) << mesh;
    EXPECT_GE(mesh["seconds"], arriving[0]["seconds"]);
  }
}

TEST(Server, IsAWorkloadOfASweep) {
  const TempDir folder;
  folder.write("s.yaml",
               "chip: tpu-v5e\nworkloads: gpt2\noptions: {dim: depth=2, prompt: 64, generate: "
               "4}\naxes: {rate: [10, 1000]}\n");
  ASSERT_EQ(run_tpusim({"sweep", "s.yaml", "-o", "out"}, {.folder = folder.path()}).status, 0);
  const double p99 = served("--prompt 64 --generate 4 --rate 1000")["first_token_p99_seconds"];
  EXPECT_THAT(read_text_file(folder.path("out/results.csv")), HasSubstr(fmt::format(",{},", p99)));
}

TEST(Server, ItsPagePlotsLatencyAgainstLoad) {
  if (!have_browser()) {
    GTEST_SKIP() << kNoBrowser;
  }
  const TempDir folder;
  served("--prompt 64 --generate 4 --max-first-token 20ms -o out", {.folder = folder.path()});
  const PageVisit page = visit_page(folder.path("out/report.html"), R"js(
    const sets = Chart.getChart(document.querySelector('canvas')).data.datasets;
    const p99 = sets[2].data;
    return [document.querySelectorAll('canvas').length, blankCharts().length, sets[3].data[0].y,
            p99.at(-1).x / p99[0].x, p99.at(-1).y > 2 * p99[0].y].join(' ');
  )js");
  EXPECT_THAT(page.errors, testing::IsEmpty());
  EXPECT_THAT(page.requests, testing::IsEmpty());
  EXPECT_THAT(page.value, testing::MatchesRegex(R"("2 0 0.02 (20|19.9+[0-9]*|20.0+[0-9]*) true")"));
}

TEST(Server, HasThePublishedErrorOnSglangJaxsSweep) {
  const std::string table = shared_data("silicon/reference-serving.csv");
  if (table.empty()) {
    GTEST_SKIP() << "the reference measurements are absent";
  }
  const std::vector<CsvRow> rows = parse_csv(read_text_file(table), ',');
  double sum = 0;
  int count = 0;
  for (const CsvRow& row : rows) {
    const auto cell = [&](std::string_view name) {
      return std::string(row.cell(std::ranges::find(rows[0].cells, name) - rows[0].cells.begin()));
    };
    if (cell("source").starts_with("sglang-jax@4244709") && cell("engine") == "sglang-jax") {
      const json result = result_of(
          fmt::format("tpusim serving {} -c v6e-4 --mesh tp=4 --prompt {} --generate {} "
                      "--concurrency {} --count {}",
                      shared_data("silicon/graphs/" + lower_case(cell("model")) + ".json"),
                      cell("input"), cell("output"), cell("concurrency"), cell("requests")));
      sum += std::abs(result["serving"]["tokens_per_second"].get<double>() /
                          std::stod(cell("output_tokens_per_s")) -
                      1);
      ++count;
    }
  }
  EXPECT_EQ(count, 18);
  EXPECT_LT(sum / count, 0.25);
}

}  // namespace
}  // namespace tpusim
