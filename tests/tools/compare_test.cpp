#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

json layer(const std::string& name, double seconds) {
  return {{"name", name}, {"op", "matmul"}, {"seconds", seconds}};
}

class Compare : public testing::Test {
 protected:
  ProgramRun run(const std::string& text_b, const std::vector<std::string>& flags = {}) {
    std::vector<std::string> words{"compare", folder.write("a.json", a.dump()),
                                   folder.write("b.json", text_b)};
    words.insert(words.end(), flags.begin(), flags.end());
    return run_tpusim(words);
  }

  json figures() { return json::parse(run(b.dump(), {"--json"}).out); }

  void expect_refusal(const std::string& text_b, const std::string& message) {
    const ProgramRun refused = run(text_b);
    EXPECT_EQ(refused.status, 2) << message;
    EXPECT_EQ(refused.out, "");
    EXPECT_THAT(refused.err, HasSubstr(message));
  }

  TempDir folder;
  json a = json::parse(R"({"format": 1, "chip": {"clock": "1 kHz", "mxu": {"rows": 8}},
    "options": {"batch": 2}, "memory": {"peak_bytes": 2048}, "layers": [],
    "total": {"cycles": 8000, "seconds": 8, "breakdown": {"matrix": 6000, "memory": 2000}}})");
  json b = a;
};

TEST_F(Compare, ListsOnlyTheSettingsThatDiffer) {
  b["chip"]["clock"] = "2 kHz";
  b["chip"]["mxu"]["rows"] = 8.0;
  b["options"]["train"] = true;
  EXPECT_EQ(figures()["settings"], json::parse(R"({"chip.clock": {"a": "1 kHz", "b": "2 kHz"},
                                                   "options.train": {"a": null, "b": true}})"));
}

TEST_F(Compare, CausesAreInSecondsSoThatClocksMayDiffer) {
  b["total"]["seconds"] = 4;
  EXPECT_EQ(figures()["total"]["matrix_seconds"], json({{"a", 6}, {"b", 3}, {"ratio", 0.5}}));
  EXPECT_THAT(run(b.dump()).out, ContainsRegex("Time +8.00 s +4.00 s +0.500x"));
}

TEST_F(Compare, CausesOfFormat1AreNotComparedWithTodays) {
  a["format"] = 1;
  b["format"] = 2;
  const json total = figures()["total"];
  EXPECT_EQ(total["memory_seconds"], json({{"a", nullptr}, {"b", 2}, {"ratio", nullptr}}));
  EXPECT_EQ(total["former_memory_seconds"], json({{"a", 2}, {"b", nullptr}, {"ratio", nullptr}}));
  b["format"] = 1;
  EXPECT_EQ(figures()["total"]["memory_seconds"]["ratio"], 1);
}

TEST_F(Compare, IntegerWorkIsInOperations) {
  const ProgramRun both = run_script(
      "tpusim run matmul:8x8x8 -c tpu-v1 --precision int8 -o integer >/dev/null\n"
      "tpusim run matmul:8x8x8 -o floating >/dev/null\n"
      "tpusim compare integer integer; tpusim compare floating floating");
  EXPECT_THAT(both.out, ContainsRegex("Throughput[^\n]* .?OP/s.*Throughput[^\n]*FLOP/s"));
}

TEST_F(Compare, UnequalBatchesCompareByTheExample) {
  EXPECT_FALSE(figures()["total"].contains("seconds_per_example"));
  a["layers"] = b["layers"] = json::array({layer("x", 8)});
  b["examples_per_step"] = 8;
  const json both = figures();
  EXPECT_EQ(both["total"]["seconds_per_example"], json({{"a", 4}, {"b", 1}, {"ratio", 0.25}}));
  EXPECT_EQ(both["layers"][0]["change_seconds"], -3);
}

TEST_F(Compare, MatchesLayersByNameAndOccurrenceAndOrdersThemByChange) {
  a["layers"] = {layer("x", 1), layer("fused", 2), layer("x", 5)};
  b["layers"] = {layer("new", 3), layer("x", 2), layer("x", 1)};
  EXPECT_THAT(run(b.dump()).out, ContainsRegex("x #2 +5.00 s +1.00 s +-4.00 s +0.200x\n"
                                               "new +- +3.00 s +\\+3.00 s +- +only in B\n"
                                               "fused +2.00 s +- +-2.00 s +- +only in A\n"
                                               "x +1.00 s +2.00 s +\\+1.00 s +2.00x\n"));
}

TEST_F(Compare, ListsADozenLayersAndSumsTheRest) {
  for (int i = 1; i <= 14; ++i) {
    b["layers"].push_back(layer("n" + std::to_string(i), i));
  }
  EXPECT_THAT(run(b.dump()).out, ContainsRegex("\nn3 [^\n]*\n2 more \\(--all\\) +\\+3.00 s\n"));
  EXPECT_THAT(run(b.dump(), {"--all"}).out, HasSubstr("\nn1 "));
  EXPECT_EQ(figures()["layers"].size(), 14);
}

TEST_F(Compare, TakesTheKeysOfOtherVersionsAndKeepsCountsExact) {
  b["later"] = {1, 2};
  b["format"] = 1.0;
  b["total"]["breakdown"]["cooling"] = 1000;
  b["total"]["macs"] = 9007199254740993;
  const json total = figures()["total"];
  EXPECT_EQ(total["cooling_seconds"], json({{"a", nullptr}, {"b", 1}, {"ratio", nullptr}}));
  EXPECT_EQ(total["macs"]["b"].dump(), "9007199254740993");
}

TEST_F(Compare, NamesStayText) {
  const std::string name = "\x1b[2J\n{}";
  b["layers"].push_back(layer(name, 1));
  b["chip"][name] = name;
  b["total"]["breakdown"][name] = 1;
  EXPECT_THAT(run(b.dump()).out, testing::AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(figures()["layers"][0]["name"], name);
}

TEST_F(Compare, RefusesWhatIsNotAResultWithThePlace) {
  expect_refusal("", "b.json:1: the file ends too early");
  expect_refusal("{\n\"format\": 1,\n\"chi", "b.json:3: the file ends too early");
  expect_refusal("name,op\n", "b.json:1: not valid JSON");
  expect_refusal("{\n\"format\": 1e999}", "b.json:2: not valid JSON");
  expect_refusal("\n" + std::string(100000, '['), "b.json:2: the JSON nests more than 32");
  expect_refusal("{\"a\": 1,\n\"a\": 2}", "b.json:2: the key 'a' is given twice");
  expect_refusal("[]", "b.json: expected a result");
  expect_refusal(R"({"format": 1})", "b.json: the key 'total' is missing");
  expect_refusal(R"({"format": 3})", "b.json: the result has format 3");
  b["layers"] = {layer("x", 1), layer("y", -1)};
  expect_refusal(b.dump(), "b.json: layers[1].seconds: expected a number");
  b["memory"]["peak_bytes"] = "2 KiB";
  expect_refusal(b.dump(), "b.json: memory.peak_bytes: expected a number");
}

TEST_F(Compare, ReadsTheFoldersThatRunWrites) {
  const ProgramRun both = run_script(
      "tpusim run matmul:8x8x8 -c textbook --set 'clock=1 GHz' -o slow >/dev/null\n"
      "tpusim run matmul:8x8x8 -c textbook --set 'clock=2 GHz' -o fast >/dev/null\n"
      "tpusim compare slow fast");
  EXPECT_EQ(both.status, 0) << both.err;
  EXPECT_THAT(both.out, ContainsRegex("\nTime [^\n]* 0.500x\nCycles [^\n]* 1.00x\n"));
}

}  // namespace
}  // namespace tpusim
