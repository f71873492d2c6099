// Holds each error that docs/trust/accuracy.md or a result states against the measurements
// themselves.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "sim/result/accuracy.h"
#include "sim/support/bundled.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tests/support/program.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

/// The page gives tenths of a percent.
constexpr double kRounding = 0.00051;

/// The page's row for a table: rows, mean, median, worst, bias, and the mean when it is left out.
std::vector<double> published(std::string_view table) {
  const std::string page = read_text_file(TPUSIM_SOURCE_DIR "/docs/trust/accuracy.md");
  const size_t row = page.find(fmt::format("\n| `{}` |", table));
  std::vector<double> figures;
  if (row != std::string::npos) {
    const std::vector<std::string_view> cells = split(std::string_view(page).substr(row), '|');
    for (const std::string_view cell : std::span(cells).subspan(2, 6)) {
      figures.push_back(parse_real(split(cell, '%')[0], "accuracy.md") /
                        (figures.empty() ? 1 : 100));
    }
  }
  return figures;
}

nlohmann::json validated(const std::string& source, std::string_view keys) {
  std::vector<std::string> arguments{"validate", source, "--json"};
  for (const std::string_view key : split(keys, ' ')) {
    arguments.insert(arguments.end(), key.empty() ? 0 : 1, fmt::format("--set={}", key));
  }
  return nlohmann::json::parse(run_tpusim(arguments).out).at("files").at(0);
}

void expect_as_published(std::string_view table, const std::string& source) {
  SCOPED_TRACE(table);
  const std::vector<double> page = published(table);
  ASSERT_EQ(page.size(), 6) << "docs/trust/accuracy.md has no row for it";
  nlohmann::json file = validated(source, "");
  size_t column = 0;
  for (const char* figure : {"rows", "mean", "median", "worst", "bias"}) {
    EXPECT_NEAR(file.at("errors").at(figure), page[column++], kRounding) << figure;
  }
  std::string_view keys;
  for (const MeasuredError& stated : measured_errors()) {
    if (stated.table != table) {
      continue;
    }
    if (std::exchange(keys, stated.left_out_keys) != stated.left_out_keys) {
      file = validated(source, keys);
    }
    double sum = 0;
    int64_t rows = 0;
    for (const nlohmann::json& row : file.at("rows")) {
      // A table may name its chip by a slice, such as v3-32 for tpu-v3.
      if (const std::string chip = row.at("chip");
          chip == stated.chip || ("tpu-" + chip).starts_with(fmt::format("{}-", stated.chip))) {
        sum += std::abs(row.at("error").get<double>());
        ++rows;
      }
    }
    EXPECT_EQ(rows, stated.rows) << stated.chip;
    EXPECT_NEAR(sum / real(rows), stated.mean, kRounding) << stated.chip;
  }
  EXPECT_NEAR(file.at("errors").at("mean"), page[column], kRounding) << "when left out";
}

TEST(PublishedErrors, HoldForEveryBundledTable) {
  const std::vector<std::string_view> tables = bundled_names("traces/measured");
  ASSERT_FALSE(tables.empty());
  for (const std::string_view table : tables) {
    expect_as_published(table, std::string(table));
  }
}

TEST(PublishedErrors, HoldForTheTablesThatAreNotShipped) {
  const std::string matmuls = shared_data("silicon/tpu-v4-matmul.csv");
  if (matmuls.empty()) {
    GTEST_SKIP() << "the reference measurements are absent";
  }
  // These are the times of kernels, and the reference file does not say so.
  const TempDir folder;
  expect_as_published(
      "tpu-v4-matmul",
      folder.write("timed.csv", boost::replace_all_copy(read_text_file(matmuls), "--precision",
                                                        "--timing kernel --precision")));
  for (const std::string table : {"gemmini-rtl-matmul", "gemmini-firesim-layers"}) {
    expect_as_published(table, shared_data("silicon/" + table + ".csv"));
  }
}

nlohmann::json accuracy_of(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"run", "--json"});
  return nlohmann::json::parse(run_tpusim(arguments).out).at("accuracy");
}

TEST(NearestMeasurements, FollowTheChipAndTheKindOfWork) {
  using Arguments = std::vector<std::string>;
  for (const auto& [arguments, tables] :
       {std::pair{Arguments{"resnet50"}, "tpu-v3-vision-inference"},
        {{"mlp", "--train", "-c", "v3-8"}, "tpu-v3-resnet-rs,tpu-v3-training"},
        {{"mlp", "--train", "-c", "tpu-v2"}, "tpu-v2-fc-training"},
        {{"resnet50", "--set", "hbm.capacity=8GiB"}, "tpu-v3-vision-inference"},
        {{"softmax", "-c", "tpu-v4"}, "tpu-v4-vector"},
        {{"gpt2", "-c", "tpu-v4"}, "tpu-v4-models"},
        {{"gpt2", "--phase", "decode", "-c", "tpu-v5e"}, "tpu-v5e-llama70b-decode"},
        {{"gpt2", "--train", "-c", "v5p-8", "--mesh", "fsdp=4"}, "tpu-pod-training"},
        {{"attention", "-c", "tpu-v6e"}, "tpu-v6e-attention"},
        {{"matmul:8x8x8", "-c", "tpu-v7x"}, "tpu-v7x-matmul-large"},
        {{"matmul:8x8x8", "-c", "gemmini"}, "gemmini-rtl-matmul"}}) {
    EXPECT_EQ(accuracy_of(arguments).at("tables"), tables) << arguments[0];
  }
  EXPECT_EQ(accuracy_of({"mlp", "--train"}).at("rows"), 6 + 3);
}

TEST(NearestMeasurements, AreNoneForAnotherDesignCompilerOrKindOfWork) {
  using Arguments = std::vector<std::string>;
  for (const Arguments& arguments : {Arguments{"mlp", "-c", "edge-npu"},
                                     {"mlp", "--set", "mxu.rows=64"},
                                     {"mlp", "--set", "vector.lanes=16"},
                                     {"mlp", "--set", "compiler.fusion=false"},
                                     {"mlp", "--compiler", "best"},
                                     {"mlp", "-c", "tpu-v5p"}}) {
    EXPECT_TRUE(accuracy_of(arguments).at("mean_error").is_null()) << arguments[2];
  }
  EXPECT_THAT(run_tpusim({"run", "mlp", "-c", "edge-npu"}).out,
              testing::ContainsRegex("Mean error +unknown +no measurements"));
}

}  // namespace
}  // namespace tpusim
