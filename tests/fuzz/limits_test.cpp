// The limits of docs/reference/limits.md.
#include <gtest/gtest.h>

#include <array>
#include <filesystem>

#include "sim/driver/simulate.h"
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

/// `read` takes a depth. It must accept the limit, and refuse one level more by the limit's number.
template <typename Read>
void expect_depth_limit(int limit, const Read& read) {
  EXPECT_NO_THROW(read(limit));
  EXPECT_INPUT_ERROR(read(limit + 1), fmt::format(" {} ", limit));
}

TEST(Limits, YamlAndJsonNest64Deep) {
  expect_depth_limit(64, [](int n) { parse_yaml(repeated("[", n) + repeated("]", n), "f"); });
  expect_depth_limit(64, [](int n) { parse_yaml(repeated("- ", n) + "a", "f"); });
  expect_depth_limit(64, [](int n) {
    load("c.json",
         R"({"model_type": "vit", "a": )" + repeated("[", n - 1) + repeated("]", n - 1) + "}");
  });
}

TEST(Limits, ExpressionsNest64Deep) {
  for (const char* open : {"(", "max(1, "}) {
    expect_depth_limit(64, [&](int n) {
      load("t.yaml", fmt::format("inputs: {{x: ['{}8{}']}}\nlayers: [relu]", repeated(open, n),
                                 repeated(")", n)));
    });
  }
}

TEST(Limits, BlocksOfATraceNest32Deep) {
  expect_depth_limit(32, [](int n) {
    std::string text = "inputs: {x: [8]}\nlayers: [b1]\nblocks:\n";
    for (int i = 1; i <= n; ++i) {
      text +=
          fmt::format("  b{}: {{layers: [{}]}}\n", i, i < n ? fmt::format("b{}", i + 1) : "relu");
    }
    load("t.yaml", text);
  });
}

TEST(Limits, XlaRegionsNest64Deep) {
  expect_depth_limit(64, [](int n) {
    load("p.mlir", "module {\nfunc.func @main(%i: tensor<i32>, %x: tensor<8xf32>) {\n" +
                       repeated("%y = \"stablehlo.case\"(%i) ({\n", n) +
                       "%y = stablehlo.tanh %x : tensor<8xf32>\n" +
                       repeated("stablehlo.return %y\n}) : (tensor<i32>) -> tensor<8xf32>\n", n) +
                       "return %y\n}\n}");
  });
}

TEST(Limits, XlaCallsNest64Deep) {
  expect_depth_limit(64, [](int n) {
    std::string text = "HloModule m\nf0 {\nx = f32[8] parameter(0)\ny = f32[8] tanh(x)\n}\n";
    for (int i = 1; i <= n; ++i) {
      text += fmt::format("f{} {{\nx = f32[8] parameter(0)\ny = f32[8] call(x), to_apply=f{}\n}}\n",
                          i, i - 1);
    }
    load("p.hlo", text);
  });
}

TEST(Limits, OnnxFunctionsNest32Deep) {
  expect_depth_limit(32, [](int n) {
    ModelWriter model = with_input("8").node("f1", "x");
    for (int i = 1; i <= n; ++i) {
      const std::string callee = i < n ? fmt::format("f{}", i + 1) : "Relu";
      model.functions += field(25, field(1, fmt::format("f{}", i)) + field(4, "x") + field(5, "y") +
                                       field(7, ModelWriter::encode(callee, "x", "y")));
    }
    return model.read();
  });
}

TEST(Limits, OnnxBranchesAndLoopsNest32DeepWhateverTheirSize) {
  for (const size_t bytes : {0, 100'000}) {
    ModelWriter innermost =
        ModelWriter().input("typed", "8").weight("w", {8}, std::string(bytes, 0));
    innermost.node("Add", "x,w");
    expect_depth_limit(32, [&](int n) {
      ModelWriter model = innermost;
      for (int i = 0; i < n; ++i) {
        model = ModelWriter().node("If", "one", "y",
                                   field(5, field(1, "then_branch") + field(6, model.graph)));
      }
      return model.input("x", "8").list("one", {1}).read();
    });
  }
  expect_depth_limit(32, [](int n) {
    ModelWriter model = ModelWriter().node("Relu", "x", "z");
    for (int i = 0; i < n; ++i) {
      model =
          ModelWriter().node("Loop", "one,,x", "z", loop_body(model.node("Identity", "go"), "z"));
    }
    return model.node("Relu", "z").input("x", "8").list("one", {1}).read();
  });
}

TEST(Limits, OnnxMessagesNest128Deep) {
  expect_depth_limit(128, [](int n) {
    // The model's graph is at depth 1. It holds a node, which holds an attribute, which holds a
    // graph, and so on. No output needs that node.
    constexpr std::array<uint64_t, 3> kFieldByDepth{5, 6, 1};
    std::string message;
    for (int depth = n; depth > 1; --depth) {
      message = field(kFieldByDepth[depth % 3], message);
    }
    ModelWriter model = with_input("8").node("Relu", "x");
    model.graph += message;
    return model.read();
  });
}

TEST(Limits, AResultNests32Deep) {
  const auto read = [](int n) {
    return read_result(TempDir().write("r.json", repeated("[", n) + repeated("]", n)));
  };
  EXPECT_INPUT_ERROR(read(32), "an array");
  EXPECT_INPUT_ERROR(read(33), "32 levels");
}

TEST(Limits, AChainHas32Extends) {
  expect_depth_limit(32, [](int n) {
    const TempDir folder;
    std::string base = "tpu-v3";
    // The preset extends nothing.
    for (int i = 0; i < n; ++i) {
      base = folder.write(fmt::format("{}.yaml", i), "extends: " + base);
    }
    return load_chip(base);
  });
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
