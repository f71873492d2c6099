// Holds each error that docs/trust/accuracy.md publishes against the measurements themselves.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "sim/support/bundled.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tests/support/program.h"
#include "tests/support/shared_data.h"

namespace tpusim {
namespace {

/// The page gives tenths of a percent.
constexpr double kRounding = 0.00051;

/// The cells after the first, of the page's row for a table: rows, mean, median and worst.
std::vector<double> published(const std::string& table) {
  const std::string page = read_text_file(TPUSIM_SOURCE_DIR "/docs/trust/accuracy.md");
  const size_t row = page.find("\n| `" + table + "` |");
  std::vector<double> figures;
  if (row != std::string::npos) {
    const std::vector<std::string_view> cells = split(std::string_view(page).substr(row), '|');
    for (const std::string_view cell : std::span(cells).subspan(2, 4)) {
      figures.push_back(parse_real(split(cell, '%')[0], table));
    }
  }
  return figures;
}

void expect_as_published(const std::string& table, const std::string& source) {
  SCOPED_TRACE(table);
  const std::vector<double> page = published(table);
  ASSERT_EQ(page.size(), 4) << "docs/trust/accuracy.md has no row for it";
  const ProgramRun run = run_tpusim({"validate", source, "--json"});
  ASSERT_EQ(run.status, 0) << run.err;
  const nlohmann::json errors = nlohmann::json::parse(run.out).at("overall");
  EXPECT_EQ(errors.at("rows"), page[0]);
  EXPECT_NEAR(errors.at("mean"), page[1] / 100, kRounding);
  EXPECT_NEAR(errors.at("median"), page[2] / 100, kRounding);
  EXPECT_NEAR(errors.at("worst"), page[3] / 100, kRounding);
}

TEST(PublishedErrors, HoldForEveryBundledTable) {
  const std::vector<std::string_view> tables = bundled_names("traces/measured");
  ASSERT_FALSE(tables.empty());
  for (const std::string_view table : tables) {
    expect_as_published(std::string(table), std::string(table));
  }
}

TEST(PublishedErrors, HoldForTheTablesThatAreNotShipped) {
  for (const std::string table :
       {"tpu-v4-matmul", "gemmini-rtl-matmul", "gemmini-firesim-layers"}) {
    const std::string path = shared_data("silicon/" + table + ".csv");
    if (path.empty()) {
      GTEST_SKIP() << "the reference measurements are absent";
    }
    expect_as_published(table, path);
  }
}

}  // namespace
}  // namespace tpusim
