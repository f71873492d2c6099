// Other tools' files through the program: imported traces, and SCALE-Sim's configurations.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "sim/support/files.h"
#include "tests/support/program.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr std::string_view kConfig = R"([general]
run_name = small
[architecture_presets]
ArrayHeight: 8
ArrayWidth: 4
IfmapSramSzkB: 64
FilterSramSzkB: 32
OfmapSramSzkB: 32
Dataflow : ws
Bandwidth : 2
IfmapOffset: 0
FilterOffset: 100
[sparsity]
SparsitySupport : true
[run_presets]
InterfaceBandwidth: CALC
)";

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string out(text);
  for (size_t at = out.find(from); at != std::string::npos; at = out.find(from, at + to.size())) {
    out.replace(at, from.size(), to);
  }
  return out;
}

class Files : public testing::Test {
 protected:
  ProgramRun run(const Words& words) { return run_tpusim(words, {.folder = folder.path()}); }

  json result(Words words) {
    words.insert(words.begin(), {"run", "--json"});
    const ProgramRun done = run(words);
    EXPECT_EQ(done.status, 0) << done.err;
    return json::parse(done.out);
  }

  json on_config(std::string_view text, const std::string& workload = "matmul:20x8x16") {
    folder.write("c.cfg", text);
    return result({workload, "-c", "c.cfg"});
  }

  std::string refusal(std::string_view from, std::string_view to) {
    folder.write("c.cfg", replaced(kConfig, from, to));
    const ProgramRun done = run({"run", "matmul:1x1x1", "-c", "c.cfg"});
    EXPECT_EQ(done.status, 2);
    return done.err;
  }

  TempDir folder;
};

TEST_F(Files, AnImportedTraceGivesTheSameResult) {
  folder.write("conv.csv", "name,H,W,R,S,C,F,stride\na: b,6,6,3,3,4,2,2,2:4\nDP,8,8,3,3,4,1,1\n");
  folder.write("gemm.csv", "name,M,N,K\nsame,8,16,32\nsame,4,4,4\n");
  for (const char* workload : {"resnet50", "matmul:8x9x10", "conv.csv", "gemm.csv"}) {
    ASSERT_EQ(run({"import", workload, "--batch", "2", "-o", "t.yaml"}).status, 0);
    json original = result({workload, "--batch", "2"});
    original["options"]["workload"] = "t.yaml";
    EXPECT_EQ(result({"t.yaml", "--batch", "2"}), original) << workload;
  }
  EXPECT_EQ(run({"import", "t.yaml", "--batch", "2"}).out, read_text_file(folder.path("t.yaml")));
  EXPECT_THAT(run({"show", "t.yaml"}).out, HasSubstr("8,320 MACs"));
}

TEST_F(Files, AConfigurationIsATextbookArrayOfByteWords) {
  const json done = on_config(kConfig);
  EXPECT_EQ(done["total"]["cycles"], 2 * 2 * (20 + 2 * 8 + 4 - 2));
  EXPECT_EQ(done["total"]["hbm_read_bytes"], 20 * 16 + 16 * 8);
  EXPECT_EQ(done["total"]["hbm_write_bytes"], 20 * 8);
  EXPECT_EQ(done["options"]["precision"], "int8");
  EXPECT_THAT(run({"show", "c.cfg"}).out, HasSubstr("128 KiB"));
  const json wide = result({"matmul:20x8x16", "-c", "c.cfg", "--precision", "bfloat16"});
  EXPECT_EQ(wide["total"]["hbm_write_bytes"], 2 * 20 * 8);
}

TEST_F(Files, UserBandwidthIsWordsACycleForEachOperand) {
  const std::string text = replaced(replaced(kConfig, "CALC", "USER"), "Width: 4", "Width: 256");
  const json total =
      on_config(replaced(replaced(text, ": 64", ": 4096"), "Height: 8", "Height: 256"),
                "matmul:1x4096x4096")["total"];
  const double weights = 4096.0 * 4096;
  EXPECT_GE(total["cycles"], weights / 2);
  EXPECT_LE(total["cycles"], 1.01 * weights / 2);
}

TEST_F(Files, ConfigsOfEveryVersionLoad) {
  const std::string old =
      "[architecture_presets]\nArrayHeight: 64\nArrayWidth: 64\nIfmapSramSz: 32\nFilterSramSz: "
      "32\nOfmapSramSz: 32\nDataflow: os\n";
  EXPECT_EQ(on_config(old, "matmul:8x8x8")["chip"]["vmem"]["capacity"], "96 KiB");
  const json forked =
      on_config(old +
                    "Bandwidth: 1,1,1\nIfmapSRAMBankBandwidth: 64\nFilterSRAMBankBandwidth: "
                    "64\n[fork]\nInterfaceBandwidth: USER\nVoltage: 3\n",
                "matmul:64x64x512");
  // 64 KiB come in at twice 64 B a cycle, and 4 KiB go out at 1. The one fold may lie between.
  EXPECT_GE(forked["total"]["cycles"], 512 + 4096);
  EXPECT_LE(forked["total"]["cycles"], 512 + (512 + 3 * 64) + 4096);
  ASSERT_EQ(forked["warnings"].size(), 1);
  EXPECT_THAT(forked["warnings"][0], HasSubstr("not known, and left out: 'Voltage'"));
}

TEST_F(Files, OneWarningListsWhatIsNotModelled) {
  folder.write("c.cfg", replaced(kConfig, "CALC", "USER"));
  EXPECT_EQ(run({"run", "matmul:4x4x4", "-c", "c.cfg", "--set", "mxu.rows=2"}).err,
            "tpusim: warning: c.cfg: read but not modelled: address offsets\n");
}

TEST_F(Files, TheWayAConfigurationIsSavedChangesNothing) {
  const json expected = on_config(kConfig);
  for (const auto& [from, to] : {std::pair{"\n", "\r\n"},
                                 {"\n", "  # note\n\n"},
                                 {":", "="},
                                 {"[general]", "\xEF\xBB\xBF[ GENERAL ]"},
                                 {"[general]", "My chip\nSaved: today\n[general]"},
                                 {"Dataflow : ws", "\tdataflow='WS'"},
                                 {"CALC", "calc"}}) {
    EXPECT_EQ(on_config(replaced(kConfig, from, to)), expected) << to;
  }
}

TEST_F(Files, AFaultInAConfigurationIsNamed) {
  EXPECT_THAT(refusal("ArrayWidth", "ArrayWidht"),
              HasSubstr("c.cfg:5: unknown key 'ArrayWidht'; did you mean 'ArrayWidth'"));
  EXPECT_THAT(refusal("ArrayWidth: 4", ""), HasSubstr("'ArrayWidth' is missing"));
  EXPECT_THAT(refusal("ArrayWidth: 4", "ArrayWidth 4"), HasSubstr("c.cfg:5: expected"));
  EXPECT_THAT(refusal("ArrayWidth", "arrayheight"), HasSubstr("already set at c.cfg:4"));
  EXPECT_THAT(refusal(": 64", ": 0"), HasSubstr("c.cfg:6: IfmapSramSzkB"));
  EXPECT_THAT(refusal("CALC", "FAST"), HasSubstr("CALC, USER"));
}

TEST_F(Files, AnAmbiguousFileSaysWhy) {
  folder.write("t.csv", "name;M;N;K\nfc;1.200;8;8\n");
  EXPECT_THAT(run({"run", "t.csv"}).err, HasSubstr("t.csv:2: M: '1.200' is ambiguous"));
  folder.write("tab.yaml", "mxu:\n\trows: 4\n");
  EXPECT_THAT(run({"show", "tab.yaml"}).err, HasSubstr("indent with spaces"));
  folder.write("fence.yaml", "```yaml\nclock: 1 GHz\n```\n");
  EXPECT_THAT(run({"show", "fence.yaml"}).err, HasSubstr("remove the ``` lines"));
}

TEST_F(Files, RealConfigurationsRunARealTopology) {
  const std::string files = shared_data("scalesim/files/");
  if (files.empty()) {
    GTEST_SKIP() << "SCALE-Sim's files are absent";
  }
  const std::string topology = files + "conv_nets_Resnet50.csv";
  const json macs = result({topology})["total"]["macs"];
  for (const char* config : {"google.cfg", "scale.cfg", "eyeriss.cfg"}) {
    EXPECT_EQ(result({topology, "-c", files + config})["total"]["macs"], macs) << config;
  }
}

}  // namespace
}  // namespace tpusim
