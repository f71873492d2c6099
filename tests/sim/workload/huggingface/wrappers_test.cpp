#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "sim/graph/attention.h"
#include "sim/graph/graph.h"
#include "sim/workload/common/options.h"
#include "tests/sim/workload/huggingface/configs.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

constexpr int64_t kTable = int64_t{1000} * 256;
/// A small Llama without its head: the table, two layers with their norms, and the last norm.
constexpr int64_t kHeadless = kTable + int64_t{2} * (4 * 256 * 256 + 3 * 256 * 512 + 2 * 256) + 256;

Graph wrapped(const std::string& keys, const std::string& text) {
  return load_config("{" + keys + R"(, "text_config": )" + text + "}");
}

TEST(WrappedConfig, RunsAsItsLanguageModelAndSaysSo) {
  const Graph graph = wrapped(R"("model_type": "novel", "architectures": ["NovelForSpeech"])",
                              small_config("llama"));
  EXPECT_EQ(parameter_count(graph), kHeadless + kTable);
  EXPECT_THAT(graph.warnings,
              testing::ElementsAre(testing::HasSubstr("language model alone, a llama")));
  EXPECT_EQ(parameter_count(load_config(R"({"model_type": "internvl_chat", "llm_config": )" +
                                        small_config("llama") + "}")),
            kHeadless + kTable);
  const std::string untyped = "{" + std::string(kSmallDecoder) + "}";
  EXPECT_EQ(parameter_count(wrapped(R"("model_type": "llava")", untyped)), kHeadless + kTable);
  EXPECT_INPUT_ERROR(wrapped(R"("model_type": "novel")", untyped), "'novel' is not modelled");
  EXPECT_INPUT_ERROR(wrapped(R"("model_type": "llava")", small_config("mamba")),
                     "'mamba' is not modelled", "tpusim.run(", "AutoConfig.from_pretrained(");
}

TEST(WrappedConfig, TiesItsHeadAsTransformersDoes) {
  const std::string tie = R"("tie_word_embeddings": true)";
  EXPECT_EQ(parameter_count(wrapped(R"("model_type": "llava")", small_config("llama", tie))),
            kHeadless);
  EXPECT_EQ(parameter_count(wrapped(R"("model_type": "llava", )" + tie, small_config("llama"))),
            kHeadless);
  const int64_t untied = parameter_count(load_config(small_config("llama4_text")));
  EXPECT_EQ(parameter_count(wrapped(R"("model_type": "llama4")", small_config("llama4_text", tie))),
            untied - kTable);
  EXPECT_EQ(
      parameter_count(wrapped(R"("model_type": "llama4", )" + tie, small_config("llama4_text"))),
      untied);
}

TEST(BidirectionalConfig, HasNoCausalMaskAndNoCache) {
  for (const std::string& config : {small_config("gemma", R"("use_bidirectional_attention": true)"),
                                    small_config("llama", R"("is_causal": false)")}) {
    EXPECT_TRUE(std::ranges::none_of(load_config(config).tensors, [](const Tensor& tensor) {
      return tensor.mask.has_value() || tensor.is_cache;
    }));
    EXPECT_INPUT_ERROR(load_config(config, {.phase = DecoderPhase::Decode}), "bidirectional");
  }
  EXPECT_INPUT_ERROR(load_config(small_config("bert", R"("is_decoder": true)")), "is_decoder");
}

TEST(BidirectionalConfig, AWindowLeavesTheScoresOnBothSides) {
  constexpr int64_t kTokens = 1000;
  const Graph graph = load_config(
      small_config("gemma3_text", R"("use_bidirectional_attention": true, "sliding_window": 200)"),
      {.seq = kTokens});
  int64_t scores = 0;
  for (int64_t query = 0; query < kTokens; ++query) {
    scores += std::min(kTokens - 1, query + 100) - std::max<int64_t>(0, query - 100) + 1;
  }
  const AttentionAttrs attention{
      .queries = kTokens, .keys = kTokens, .mask = tensor_named(graph, "band_mask_100").mask};
  // Each score takes one MAC to compute, and one to weigh its value.
  EXPECT_NEAR(attention.useful_macs(), 2 * scores, 2 * kTokens);
}

}  // namespace
}  // namespace tpusim
