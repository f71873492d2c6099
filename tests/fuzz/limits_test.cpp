// The limits of docs/reference/limits.md.
#include <gtest/gtest.h>

#include <filesystem>

#include "sim/engine/simulate.h"
#include "sim/studies/compare/saved_result.h"
#include "sim/studies/sweep/sweep.h"
#include "sim/studies/validation/measurements.h"
#include "sim/studies/values/npy.h"
#include "sim/support/yaml.h"
#include "tests/support/input_error.h"
#include "tests/support/onnx_writer.h"

namespace tpusim {
namespace {

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) {
    all += text;
  }
  return all;
}

Graph load(const std::string& name, const std::string& text) {
  return load_workload(TempDir().write(name, text));
}

TEST(Limits, AnEndlessFileIsRefused) {
  EXPECT_INPUT_ERROR(load_chip("/dev/zero"), "/dev/zero", "16777216 bytes");
  EXPECT_INPUT_ERROR(read_result("/dev/zero"), "134217728 bytes for a pipe");
  EXPECT_INPUT_ERROR(read_npy("/dev/zero"), "134217728 bytes for a pipe");
}

TEST(Limits, AHugeFileIsRefusedByItsSize) {
  const TempDir folder;
  const std::string path = folder.write("big", varint(6 << 3 | 2) + varint(1 << 30));
  std::filesystem::resize_file(path, size_t{3} << 30);
  EXPECT_INPUT_ERROR(read_result(path), "1073741824 bytes");
  EXPECT_INPUT_ERROR(onnx::read(path, {}), "268435456 bytes");
}

TEST(Limits, NestingEndsAtTheStatedDepth) {
  EXPECT_TRUE(parse_yaml(repeated("[", 64) + repeated("]", 64), "f").is_list());
  EXPECT_INPUT_ERROR(parse_yaml("\na: &a " + repeated("[", 100'000), "f"), "f:2", "64 levels");
  EXPECT_INPUT_ERROR(parse_yaml(repeated("- ", 65), "f"), "64 levels");
  EXPECT_INPUT_ERROR(load("c.json", repeated("{\"a\":", 100'000)), "64 levels");
  EXPECT_INPUT_ERROR(read_result(TempDir().write("r.json", repeated("[", 33))), "32 levels");
}

TEST(Limits, BracketsInTextAreNotNesting) {
  const std::string open = repeated("[", 70);
  const std::string text =
      "# " + open + "\n- a" + open + "\n- '" + open + "'\n- [\"\\\"" + open + "\"] # " + open;
  EXPECT_EQ(parse_yaml(text, "f").items().size(), 3);
}

TEST(Limits, ValuesAreCountedWithAliasesExpanded) {
  std::string laughs = "- &a0 x\n";
  for (int i = 0; i < 12; ++i) {
    laughs += "- &a" + std::to_string(i + 1) + " [" + repeated("*a" + std::to_string(i) + ",", 10) +
              "]\n";
  }
  const std::string long_text = "- &a " + std::string(1 << 18, 'x') + repeated("\n- *a", 4000);
  for (const std::string& text : {laughs, long_text, "[" + repeated("a,", 2'000'000) + "]"}) {
    EXPECT_INPUT_ERROR(parse_yaml(text, "f"), "2000000 values");
  }
}

TEST(Limits, LayersAreCountedWithRepeatsWrittenOut) {
  EXPECT_INPUT_ERROR(load("t.yaml",
                          "inputs: {x: [1, 8]}\nblocks:\n  a: {layers: [{relu: {repeat: 1000}}]}\n"
                          "layers: [{a: {repeat: 1000}}]"),
                     "more than 200000 layers");
  const std::string rows = repeated("a,1,1,1\n", 200'001);
  EXPECT_INPUT_ERROR(load("t.csv", rows), "t.csv", "200000 lines");
  EXPECT_INPUT_ERROR(read_measurements(TempDir().write("m.csv", rows)), "m.csv", "200000 lines");
  EXPECT_INPUT_ERROR(load("c.json", R"({"model_type": "llama", "num_hidden_layers": 4097})"),
                     "at most 4096");
  ModelWriter lstm = ModelWriter().input("x", "16385,1,3");
  lstm.weight("w", {1, 16, 3}).weight("r", {1, 16, 4}).node("LSTM", "x,w,r");
  EXPECT_INPUT_ERROR(lstm.read(), "1 to 16384");
}

TEST(Limits, TensorsAreCountedWithLayersWrittenOut) {
  EXPECT_INPUT_ERROR(load("t.yaml",
                          "inputs: {x: [1, 8, 64]}\n"
                          "layers: [{self_attention: {heads: 2, repeat: 100000}}]"),
                     "t.yaml:2", "more than 400000 tensors");
}

TEST(Limits, SizesAreRefusedBeforeTheyWrap) {
  EXPECT_INPUT_ERROR(load("t.yaml", "inputs: {x: [" + repeated("1,", 13) + "]}\nlayers: [relu]"),
                     "the most is 12");
  EXPECT_INPUT_ERROR(load_workload("llama3-8b", {.seq = 100'000'000}), "2^63");
  EXPECT_INPUT_ERROR(load_workload("resnet50", {.batch = 100'000'000'000}), "2^63");
  EXPECT_INPUT_ERROR(load_chip("tpu-v3", {"mxu.rows=65537"}), "at most 65536");
}

TEST(Limits, ARunOrSweepThatWouldNotEndDoesNotStart) {
  EXPECT_INPUT_ERROR(simulate(load_chip("tpu-v3", {"vmem.capacity=1 MiB"}),
                              {.workload = "matmul:1000000x1000000x1000000"}),
                     "1000000000 blocks");
  EXPECT_INPUT_ERROR(
      load_sweep(TempDir().write("s.yaml",
                                 "workloads: mlp\naxes: {batch: {from: 1, to: 200000, step: 1}}")),
      "100000 points");
}

}  // namespace
}  // namespace tpusim
