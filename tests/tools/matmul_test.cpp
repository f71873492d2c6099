#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "sim/support/files.h"
#include "tests/sim/studies/values/npy_file.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using Words = std::vector<std::string>;

class Matmul : public testing::Test {
 protected:
  Matmul() {
    folder.write("a.npy", npy_file("<f4", "(2, 2)", raw_bytes<float>({1, 2, 3, 4})));
    folder.write("b.npy", npy_file("<f8", "(2, 1)", raw_bytes<double>({5, 6})));
    folder.write("cut.npy", npy_file("<f4", "(2, 2)", "1234"));
  }

  ProgramRun run(Words words) {
    words.insert(words.begin(), "matmul");
    return run_tpusim(words, {.folder = folder.path()});
  }

  void expect_refusal(const Words& words, const std::string& text) {
    SCOPED_TRACE(testing::PrintToString(words));
    const ProgramRun refused = run(words);
    EXPECT_EQ(refused.status, 2);
    EXPECT_EQ(refused.out, "");
    EXPECT_THAT(refused.err, HasSubstr(text));
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 3);
  }

  TempDir folder;
};

TEST_F(Matmul, WritesTheProductAndAWaveform) {
  const ProgramRun done = run(
      {"a.npy", "b.npy", "-o", "c.npy", "--vcd", "w.vcd", "--vcd-rows", ":1", "--vcd-cols", "0"});
  EXPECT_THAT(done.out, HasSubstr("0 overflowed and 0 flushed to zero, of 6")) << done.err;
  EXPECT_EQ(read_file(folder.path("c.npy"), 1024).substr(128), raw_bytes<float>({17, 39}));
  const std::string waveform = read_text_file(folder.path("w.vcd"));
  EXPECT_THAT(waveform, HasSubstr("pe_1_0"));
  EXPECT_THAT(waveform, testing::Not(HasSubstr("pe_0_1")));
  EXPECT_THAT(waveform, HasSubstr("\nr17 "));
}

TEST_F(Matmul, CostsWhatRunDoes) {
  EXPECT_EQ(json::parse(run({"--random", "70x200x130", "--json"}).out)["total"],
            json::parse(run_tpusim({"run", "matmul:70x200x130", "--json"}).out)["total"]);
}

TEST_F(Matmul, ShowsThatFloat16LosesGradientsAndBfloat16KeepsThem) {
  const auto values = [&](const std::string& precision) {
    return json::parse(
        run({"--random", "8x8x8", "--scale", "2e-8", "--precision", precision, "--json"})
            .out)["values"];
  };
  const json lost = values("float16");
  EXPECT_EQ(lost["flushed_to_zero"], 128);
  EXPECT_EQ(lost["relative_error"], 1);
  const json kept = values("bfloat16");
  EXPECT_EQ(kept["flushed_to_zero"], 0);
  EXPECT_LT(kept["relative_error"], 0x1p-7);
}

TEST_F(Matmul, RefusesBadInputAndLeavesNothing) {
  expect_refusal({"b.npy", "a.npy", "-o", "c.npy"}, "b.npy is 2x1 and a.npy is 2x2");
  expect_refusal({"b.npy", "a.npy", "--vcd", "w.vcd", "--vcd-rows", "0"}, "do not match");
  expect_refusal({"a.npy", "cut.npy", "-o", "c.npy"}, "cut.npy: the file is truncated");
  expect_refusal({"--random", "9000000x9000000x1", "-o", "c.npy"}, "the host has");
  expect_refusal(
      {"a.npy", "b.npy", "-o", "c.npy", "--set", "mxu.rows=65536", "--set", "mxu.cols=65536"},
      "clocked");
  expect_refusal({"a.npy", "b.npy", "--set", "mxu.model=timed"}, "has no values");
}

TEST_F(Matmul, RefusesBadUsageAndLeavesNothing) {
  expect_refusal({"a.npy"}, "two files");
  expect_refusal({"a.npy", "b.npy", "--random", "1x1x1"}, "either");
  expect_refusal({"a.npy", "b.npy", "--seed", "1"}, "only with --random");
  expect_refusal({"a.npy", "b.npy", "--vcd-rows", "0:1"}, "only with --vcd");
  expect_refusal({"a.npy", "b.npy", "--batch", "2"}, "batch");
  expect_refusal({"--random", "4x4"}, "MxNxK");
  expect_refusal({"--random", "4x4x4", "--scale", "0"}, "--scale");
  expect_refusal({"a.npy", "b.npy", "--vcd", "w.vcd", "--vcd-rows", "3:1"}, "--vcd-rows");
  expect_refusal({"a.npy", "b.npy", "-o", "./a.npy"}, "is an input");
  expect_refusal({"a.npy", "b.npy", "-o", "."}, "not the name of a file");
  expect_refusal({"a.npy", "b.npy", "-o", "a.npy/c", "--vcd", "w.vcd", "--vcd-rows", "0"},
                 "cannot write");
}

}  // namespace
}  // namespace tpusim
