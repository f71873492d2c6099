// Five models, each written by hand as a trace and exported from PyTorch and from Flax.
// same_models.py and plain_gpt.py, in tests/python, make the files.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>

#include "sim/workload/workload.h"
#include "tests/support/program.h"
#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

class SameModels : public testing::Test {
 protected:
  void SetUp() override {
    const std::string archive = TPUSIM_SOURCE_DIR "/tests/sim/graph/same_models.tar.xz";
    ASSERT_EQ(run_program({"cmake", "-E", "tar", "xf", archive}, {.folder = folder_.path()}).status,
              0);
  }

  /// Every file gets one precision, since JAX would otherwise keep attention's scores in float32.
  [[nodiscard]] nlohmann::json run(const std::string& words) const {
    return result_of("TPUSIM_VERIFY=1 tpusim run --precision bfloat16 " + words,
                     {.folder = folder_.path()});
  }

  [[nodiscard]] std::string path(const std::string& file) const { return folder_.path(file); }

  static void expect_near(const nlohmann::json& found, const nlohmann::json& trace,
                          double in_time) {
    const auto ratio = [&](const char* group, const char* key) {
      return found[group][key].get<double>() / trace[group][key].get<double>();
    };
    EXPECT_EQ(found["total"]["macs"], trace["total"]["macs"]);
    EXPECT_NEAR(ratio("total", "seconds"), 1, in_time);
    EXPECT_NEAR(ratio("memory", "peak_bytes"), 1, 0.1);
  }

  /// Holds the exported models to the trace, in inference and under --train.
  void compare(const std::string& model, const std::string& flags,
               const std::string& optimizer) const {
    const std::string training = flags + " --train --optimizer " + optimizer;
    for (const std::string& words : {flags, training}) {
      const nlohmann::json trace = run(fmt::format("{}.yaml {}", model, words));
      for (const char* end : {".onnx", "-optimized.onnx", ".mlir"}) {
        const std::string command = fmt::format("{}{} {}", model, end, words);
        SCOPED_TRACE(command);
        expect_near(run(command), trace, words == flags ? 0.05 : 0.1);
      }
    }
  }

  /// Holds Flax's own training step to the trace under --train.
  void compare_step(const std::string& model, const std::string& flags,
                    const std::string& optimizer) const {
    SCOPED_TRACE(model + " " + flags);
    expect_near(run(model + "-step.mlir " + flags),
                run(model + ".yaml --train --optimizer " + optimizer + " " + flags), 0.1);
  }

 private:
  TempDir folder_;
};

int64_t count(const Graph& graph, Opcode opcode, bool is_gradient = false) {
  return std::ranges::count_if(graph.operators, [&](const Operator& op) {
    return op.opcode == opcode && op.is_gradient == is_gradient;
  });
}

TEST_F(SameModels, ACnnCostsTheSameFromEveryFile) {
  compare("cnn", "-c tpu-v5e", "momentum");
  compare_step("cnn", "-c tpu-v5e", "momentum");
}

TEST_F(SameModels, SoDoDepthwiseConvolutions) {
  compare("depthwise", "-c tpu-v5e", "momentum");
  compare_step("depthwise", "-c tpu-v5e", "momentum");
}

TEST_F(SameModels, SoDoesAnEncoder) {
  compare("encoder", "-c tpu-v5e", "adam");
  compare_step("encoder", "-c tpu-v5e", "adam");
}

TEST_F(SameModels, SoDoesADecoder) {
  compare("decoder", "-c tpu-v5e", "adam");
  compare_step("decoder", "-c tpu-v5e", "adam");
}

TEST_F(SameModels, SoDoExperts) {
  compare("experts", "-c tpu-v5e", "adam");
  compare_step("experts", "-c tpu-v5e", "adam");
}

TEST_F(SameModels, SoDoesADecoderUnderFlashAttention) {
  compare("decoder", "-c tpu-v5e --attention flash", "adam");
  compare_step("decoder", "-c tpu-v5e --attention flash", "adam");
}

TEST_F(SameModels, SoDoesADecoderUnderTensorParallelism) {
  compare("decoder", "-c v5e-4 --mesh tp=4", "adam");
  compare_step("decoder", "-c v5e-4 --mesh tp=4", "adam");
}

TEST_F(SameModels, SoDoExpertsUnderExpertParallelism) {
  compare("experts", "-c v5e-4 --mesh ep=4", "adam");
  compare_step("experts", "-c v5e-4 --mesh ep=4", "adam");
  compare_step("experts", "-c v5e-8 --mesh ep=4,fsdp=2", "adam");
}

TEST_F(SameModels, AdaptersAndCheckpointsWorkOnEveryFile) {
  for (const std::string flags : {" --lora 8", " --checkpoint full"}) {
    const std::string words = " -c tpu-v5e --train" + flags;
    const nlohmann::json trace = run("decoder.yaml" + words);
    for (const std::string file : {"decoder.onnx", "decoder.mlir"}) {
      SCOPED_TRACE(file + words);
      expect_near(run(file + words), trace, 0.1);
    }
  }
  compare_step("decoder", "-c tpu-v5e --checkpoint full", "adam");
  compare_step("encoder", "-c tpu-v5e --checkpoint minimal --attention flash", "adam");
}

// The queries, keys and values share one product, the norms are written by hand, and the loss
// multiplies by one-hot labels.
TEST_F(SameModels, PlainJaxTrainsAsItsTraceDoesInALoopOrUnderCheckpoints) {
  for (const std::string flags :
       {" -c tpu-v5e", " -c tpu-v5e --attention flash", " -c v5e-4 --mesh tp=4"}) {
    SCOPED_TRACE(flags);
    const nlohmann::json trace = run("gpt.yaml --train" + flags);
    for (const std::string words : {"gpt.mlir --train", "gpt-step.mlir", "gpt-scan-step.mlir"}) {
      SCOPED_TRACE(words);
      expect_near(run(words + flags), trace, 0.1);
    }
    expect_near(run("gpt-remat-step.mlir" + flags),
                run("gpt.yaml --train --checkpoint full" + flags), 0.1);
  }
}

TEST_F(SameModels, AStepKeepsTheTypesOfTheWeightsThatItTrains) {
  const ProgramRun refused = run_tpusim({"run", path("gpt-step.mlir"), "--weights", "int8"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, testing::HasSubstr("leave --weights out"));
}

// The encoder has four blocks with two norms each, and one more norm after its embedding. The CNN
// has a stem, five blocks of two convolutions, and three shortcuts.
TEST_F(SameModels, AStepsFunctionsAreWholeInBothDirections) {
  const Graph encoder = load_workload(path("encoder-step.mlir"));
  const Graph cnn = load_workload(path("cnn-step.mlir"));
  for (const bool is_gradient : {false, true}) {
    EXPECT_EQ(count(encoder, Opcode::LayerNorm, is_gradient), 9);
    EXPECT_EQ(count(encoder, Opcode::Softmax, is_gradient), 4);
    EXPECT_EQ(count(encoder, Opcode::Gelu, is_gradient), 4);
    EXPECT_EQ(count(cnn, Opcode::BatchNorm, is_gradient), 14);
  }
  EXPECT_EQ(count(encoder, Opcode::CrossEntropy), 1);
  EXPECT_EQ(count(cnn, Opcode::CrossEntropy), 1);
}

}  // namespace
}  // namespace tpusim
