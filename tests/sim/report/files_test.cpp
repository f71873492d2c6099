#include <gmock/gmock.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "sim/report/csv.h"
#include "sim/report/json.h"
#include "sim/result/metrics.h"
#include "sim/support/files.h"
#include "tests/sim/report/sample_result.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::StartsWith;

json parsed(const Result& result) { return json::parse(format_json(result)); }

std::string csv_cell(const SettingValue& value) { return format_csv_row({&value, 1}); }

TEST(Json, NestsSettingsByTheirDotsAndKeepsTheirTypes) {
  const json root = parsed(sample_result());
  EXPECT_EQ(root["format"], 2);
  EXPECT_EQ(root["chip"], R"({"clock": "1 GHz", "mxu": {"rows": 128, "overlap": true}})"_json);
  EXPECT_EQ(root["options"], R"({"workload": "net.yaml", "batch": 8})"_json);
}

TEST(Json, HasEveryFigureUnderItsPublicKey) {
  const json root = parsed(sample_result());
  const json expected = R"({
    "cycles": 1000000, "seconds": 0.001, "macs": 9007199254740993, "flops_per_second": 12.5e12,
    "mxu_utilization": 0.25, "hbm_read_bytes": 150000000, "hbm_write_bytes": 50000000,
    "link_bytes": 7, "vmem_peak_bytes": 4096, "bound": "hbm",
    "breakdown": {"matrix": 300000, "fill_drain": 0, "vector": 0, "on_chip": 0,
                  "memory": 700000, "interconnect": 0, "launch": 0, "host": 0},
    "busy": {"mxu": 400000, "vector": 0, "hbm": 900000, "link": 0, "on_chip": 0, "host": 0}})"_json;
  for (const auto& [key, value] : expected.items()) {
    EXPECT_EQ(root["total"].at(key), value) << key;
  }
  EXPECT_EQ(root["memory"], R"({"peak_bytes": 3145728, "unpadded_bytes": 2097152,
    "capacity_bytes": 17179869184, "fits": true, "parameters": 1234567, "peak_layer": "",
    "verdict": "fits", "active_parameters": 0, "trainable_parameters": 0, "least_bytes": 0,
    "by_category": {"weights": 0, "optimizer_state": 0, "gradients": 0, "inputs": 0,
                    "activations": 0, "activation_gradients": 0, "kv_cache": 0},
    "largest_tensors": []})"_json);
  const json& layer = root["layers"].at(1);
  EXPECT_EQ(layer["name"], "large");
  EXPECT_EQ(layer["op"], "conv");
  EXPECT_EQ(layer["members"], R"(["large", "relu"])"_json);
  EXPECT_EQ(layer["breakdown"]["memory"], 525'000);
}

TEST(Json, CountsAbove2To53AreExact) {
  EXPECT_THAT(format_json(sample_result()), HasSubstr("\"macs\": 9007199254740993,"));
}

TEST(Json, EscapesControlsAndReplacesWhatIsNotUtf8) {
  Result result = sample_result();
  result.layers[0].name = "\x1b[2J\u009b\xff";
  EXPECT_THAT(format_json(result), HasSubstr(R"("\u001b[2J\u009b\ufffd")"));
}

TEST(Csv, HasAHeaderAndARowALayer) {
  const std::string csv = format_layers_csv(sample_result());
  EXPECT_THAT(csv,
              StartsWith("name,op,cycles,seconds,macs,flops_per_second,mxu_utilization,"
                         "hbm_read_bytes,hbm_write_bytes,link_bytes,on_chip_bytes,"
                         "vmem_peak_bytes,"
                         "breakdown.matrix,breakdown.fill_drain,breakdown.vector,"
                         "breakdown.on_chip,breakdown.memory,breakdown.interconnect,breakdown.host,"
                         "breakdown.launch,"
                         "array_stalls.weight_load,array_stalls.pipeline,"
                         "busy.mxu,busy.vector,busy.hbm,busy.link,busy.on_chip,busy.host,bound,"));
  EXPECT_THAT(csv, HasSubstr("\nsmall,conv,250000,0.00025,9007199254740993,12500000000000,0.25,"
                             "150000000,50000000,7,0,4096,75000,0,0,0,175000,0,0,"
                             "0,0,0,100000,0,225000,0,0,0,hbm,"));
  EXPECT_THAT(csv, HasSubstr("\nlarge,conv,750000,"));
}

TEST(Csv, QuotesSeparatorsAndQuotes) {
  EXPECT_EQ(csv_cell("a,b"), "\"a,b\"\n");
  EXPECT_EQ(csv_cell("a;=b"), "\"a;=b\"\n");
  EXPECT_EQ(csv_cell("say \"hi\""), "\"say \"\"hi\"\"\"\n");
}

TEST(Csv, TextNeverBecomesAFormulaOrAnEscape) {
  for (const std::string formula : {"=1+1", "+1", "-1+2", "@SUM(A1)", " =1"}) {
    EXPECT_EQ(csv_cell(formula), "'" + formula + "\n");
  }
  EXPECT_EQ(csv_cell("\t=1\n\x1b"), "\\x09=1\\x0a\\x1b\n");
  EXPECT_EQ(csv_cell("a-b"), "a-b\n");
  EXPECT_EQ(csv_cell(int64_t{-1}), "-1\n");
}

TEST(Glossary, ThePageEqualsTheTablesOfMetrics) {
  const std::string path = TPUSIM_SOURCE_DIR "/docs/reference/results.md";
  const std::string marker = "TPUSIM_UPDATE_DOCS=1 tools/test -R Glossary -->\n\n";
  const std::string page = read_text_file(path);
  const size_t start = page.find(marker);
  ASSERT_NE(start, std::string::npos);
  const std::string expected = page.substr(0, start) + marker + format_glossary();
  if (std::getenv("TPUSIM_UPDATE_DOCS") != nullptr) {
    write_file(path, expected);
  }
  EXPECT_EQ(read_text_file(path), expected) << "Set TPUSIM_UPDATE_DOCS=1 to rewrite the page.";
}

}  // namespace
}  // namespace tpusim
