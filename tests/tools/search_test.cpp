// A search, and serving, in a sweep file.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::Each;
using testing::HasSubstr;

constexpr std::string_view kSpace = R"(chip: edge-npu
workloads: ["matmul:200x300x400"]
axes:
  clock: [400 MHz, 800 MHz, 1.2 GHz, 1.6 GHz]
  mxu.rows: [8, 16, 32, 64, 128]
  mxu.cols: [8, 16, 32, 64, 128]
  hbm.channels: [1, 2, 4]
limits: {area_mm2: 10, watts: 2}
)";

class SearchedSweep : public testing::Test {
 protected:
  ProgramRun sweep(const std::string& text, const std::string& output, const char* jobs = "2") {
    folder_.write("s.yaml", text);
    return run_tpusim({"sweep", "s.yaml", "-o", output, "-j", jobs}, {.folder = folder_.path()});
  }

  ProgramRun search(const std::string& goal, const std::string& output, const char* jobs = "2") {
    return sweep(std::string(kSpace) + "search: " + goal + "\n", output, jobs);
  }

  std::string results(const std::string& output) {
    return read_text_file(folder_.path() + "/" + output + "/results.csv");
  }

  /// A column's numbers, in the rows that are within the limits or in all rows.
  std::vector<double> column(const std::string& output, std::string_view name, bool within = true) {
    const std::string text = results(output);
    const std::vector<std::string_view> lines = split(trim(text), '\n');
    const std::vector<std::string_view> headings = split(lines[0], ',');
    std::vector<double> values;
    for (const std::string_view line : std::span(lines).subspan(1)) {
      if (!within || line.ends_with(",true,")) {
        values.push_back(parse_real(
            split(line, ',').at(std::ranges::find(headings, name) - headings.begin()), "cell"));
      }
    }
    return values;
  }

  TempDir folder_;
};

TEST_F(SearchedSweep, FindsTheGridsBestAndSharesItsPoints) {
  const ProgramRun first = search("{maximize: examples_per_joule, points: 60}", "out");
  EXPECT_THAT(first.err, HasSubstr("60 points simulated, and 0 already saved"));
  EXPECT_THAT(column("out", "area_mm2", false), Each(testing::Le(10)));
  const double found = std::ranges::max(column("out", "examples_per_joule"));

  EXPECT_THAT(sweep(std::string(kSpace), "out").err, HasSubstr("300 points, 240 to run"));
  EXPECT_GT(std::ranges::max(column("out", "area_mm2", false)), 10);
  EXPECT_GT(found, 0.98 * std::ranges::max(column("out", "examples_per_joule")));
  const double least = std::ranges::min(column("out", "energy_delay"));

  EXPECT_THAT(search("{minimize: energy_delay, points: 60}", "out").err,
              HasSubstr("0 points simulated, and 60 already saved"));
  EXPECT_LT(std::ranges::min(column("out", "energy_delay")), 1.02 * least);
}

TEST_F(SearchedSweep, DependsOnItsSeedAloneAndResumes) {
  const ProgramRun one = search("{minimize: seconds, points: 30}", "one", "1");
  search("{minimize: seconds, points: 12}", "three", "3");
  const ProgramRun three = search("{minimize: seconds, points: 30}", "three", "3");
  EXPECT_THAT(three.err, HasSubstr("18 points simulated"));
  EXPECT_EQ(one.out, three.out);
  EXPECT_EQ(results("one"), results("three"));
  search("{minimize: seconds, points: 30, seed: 2}", "other");
  EXPECT_NE(results("one"), results("other"));
}

TEST_F(SearchedSweep, SpansBillionsOfDesignsOfWhichFewAreSmallEnough) {
  const ProgramRun run = sweep(R"(chip: edge-npu
description: )" + std::string(300, 'x') +
                                   R"(
workloads: ["matmul:64x64x64"]
axes:
  clock: {from: 100 MHz, to: 9 GHz, step: 100 MHz}
  mxu.rows: {from: 4, to: 4096, step: 4}
  mxu.cols: {from: 4, to: 4096, step: 4}
  vector.lanes: {from: 8, to: 1024, step: 8}
limits: {area_mm2: 9}
search: {minimize: seconds, points: 20}
)",
                               "out");
  EXPECT_THAT(run.out, HasSubstr("over 20 of 12,079,595,520 designs")) << run.err;
  EXPECT_EQ(column("out", "area_mm2").size(), 20);
  for (const std::string_view line : split(run.out, '\n')) {
    EXPECT_LE(line.size(), 100) << line;
  }
}

TEST_F(SearchedSweep, TheWinnerFitsAndAWorkloadWithoutTokensKeepsALimitOnThem) {
  EXPECT_THAT(
      sweep("workloads: mlp\naxes: {hbm.capacity: [1 MiB, 2 MiB]}\nsearch: {minimize: seconds}",
            "out")
          .out,
      testing::AllOf(HasSubstr("no design both fits"), testing::Not(HasSubstr("best seconds"))));
  sweep("workloads: [mlp, gpt2]\nlimits: {tokens_per_second: {min: 10}, watts: 900000 mW}", "out");
  EXPECT_EQ(column("out", "seconds").size(), 2);
}

TEST_F(SearchedSweep, BadInputIsRefusedWithAFix) {
  for (const auto& [goal, message] : {std::pair{"seconds", "as in search: {minimize"},
                                      {"{points: 9}", "either `minimize` or `maximize`"},
                                      {"{minimize: second}", "did you mean 'seconds'"},
                                      {"{minimize: clock}", "plain numbers"},
                                      {"{minimize: seconds, points: 0}", "at least 1"}}) {
    const ProgramRun run = search(goal, "out");
    EXPECT_EQ(run.status, 2) << goal;
    EXPECT_THAT(run.err, HasSubstr(message));
  }
  EXPECT_THAT(
      sweep("workloads: mlp\nlimits: {area_mm2: 1}\nsearch: {minimize: seconds}", "out").err,
      HasSubstr("those that it saw take"));
}

TEST_F(SearchedSweep, AServedRowEqualsTheServingCommand) {
  sweep(R"(chip: tpu-v5e
workloads:
  - {workload: gpt2, name: served, options: {prompt: 64, generate: 40, price: 1.2}}
axes: {batch: [4]}
limits: {serving.first_token_seconds: 100 ms}
)",
        "out");
  const nlohmann::json single = nlohmann::json::parse(
      run_tpusim({"serving", "gpt2", "-c", "tpu-v5e", "--prompt", "64", "--generate", "40",
                  "--batch", "4", "--price", "1.2", "--json"})
          .out)["serving"];
  const auto figure = [&](const std::string& name) { return column("out", name).at(0); };
  for (const std::string key :
       {"first_token_seconds", "tokens_per_second", "cost_per_million_tokens"}) {
    EXPECT_EQ(figure("serving." + key), single[key]) << key;
  }
  EXPECT_EQ(figure("seconds"), single["seconds"]);
  EXPECT_EQ(figure("watts"), single["watts"]);
  EXPECT_NEAR(figure("tokens_per_joule") * figure("total_energy_joules"), 4 * 40, 1e-9);
  double causes = 0;
  for (const std::string cause :
       {"matrix", "fill_drain", "vector", "on_chip", "memory", "launch"}) {
    causes += figure("breakdown." + cause);
  }
  EXPECT_EQ(causes, figure("cycles"));
  EXPECT_THAT(sweep("workloads: gpt2\noptions: {generate: 8}", "out").err,
              HasSubstr("option prompt"));
  EXPECT_THAT(sweep("workloads: gpt2\noptions: {prompt: 8, generate: 8, train: true}", "out").err,
              HasSubstr("train does not apply to serving"));
  EXPECT_THAT(
      sweep(
          "workloads: gpt2\nchip: textbook\noptions: {prompt: 8, generate: 8}\nsearch: {minimize: "
          "serving.cost_per_million_tokens}",
          "out")
          .err,
      HasSubstr("needs the option price"));
}

}  // namespace
}  // namespace tpusim
