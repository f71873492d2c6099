#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>
#include "sim/graph/routing.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "sim/workload/explicit/format.h"
#include "sim/workload/workload.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

Graph from_json(std::string_view text, const WorkloadOptions& options = {.batch = 2, .seq = 10}) {
  return load_workload(TempDir().write("model.json", text), options);
}

TEST(Families, HaveTheParametersAndMacsOfTransformersAndSurviveAnImport) {
  const std::string table =
      read_text_file(TPUSIM_SOURCE_DIR "/tests/sim/workload/transformers_counts.txt");
  int rows = 0;
  for (const std::string_view line : split(table, '\n')) {
    if (line.empty() || line.starts_with('#')) {
      continue;
    }
    ++rows;
    const std::vector<std::string_view> cells = split(line, '|');
    const Graph graph = from_json(cells[2]);
    EXPECT_EQ(parameter_count(graph), parse_integer(cells[0], "")) << line;
    EXPECT_EQ(parameter_count(from_json(cells[2], {.phase = DecoderPhase::Decode})),
              parse_integer(cells[0], ""))
        << line;
    if (cells[1] != "0") {
      EXPECT_EQ(macs(graph), parse_integer(cells[1], "")) << line;
      const std::string imported = explicit_trace::format(graph);
      const Graph again = load_workload(TempDir().write("model.yaml", imported));
      EXPECT_EQ(again.operators, graph.operators) << line;
      EXPECT_EQ(explicit_trace::format(again), imported) << line;
    }
  }
  EXPECT_EQ(rows, 30);
}

TEST(Families, TheBundledModelsHaveTheirPublishedSizes) {
  EXPECT_EQ(parameter_count(load_workload("llama3-70b")), 70'553'706'496);
  const Graph mixtral = load_workload("mixtral-8x7b");
  EXPECT_EQ(parameter_count(mixtral), 46'702'792'704);
  EXPECT_EQ(parameter_count(mixtral) - mixtral.idle_parameters, 12'879'925'248);
}

TEST(Families, AnUntiedT5HasTheParametersOfItsCheckpoint) {
  constexpr std::string_view kFlanT5Small =
      R"({"model_type": "t5", "d_ff": 1024, "num_heads": 6, "num_layers": 8,
          "feed_forward_proj": "gated-gelu", "tie_word_embeddings": false})";
  EXPECT_EQ(parameter_count(from_json(kFlanT5Small)), 76'961'152);
  EXPECT_EQ(parameter_count(from_json(kFlanT5Small, {.phase = DecoderPhase::Decode})), 76'961'152);
}

TEST(Families, WithoutATextConfigTheSizesAreThoseAtTheTop) {
  // The sizes of Gemma 3 1B.
  const Graph graph = from_json(
      R"({"model_type": "gemma3", "hidden_size": 1152, "intermediate_size": 6912,
          "num_hidden_layers": 26, "num_attention_heads": 4, "num_key_value_heads": 1,
          "vocab_size": 262144})");
  EXPECT_EQ(parameter_count(graph), 999'885'952);
  EXPECT_THAT(graph.warnings, testing::IsEmpty());
}

TEST(Families, AnUnknownOneGetsAdviceThatWorks) {
  EXPECT_INPUT_ERROR(from_json(R"({"model_type": "granite"})"), "mixtral", "change model_type",
                     "AutoConfig.from_pretrained");
  EXPECT_INPUT_ERROR(from_json(R"({"model_type": "llama", "num_experts": 4})"), "has no experts");
  EXPECT_INPUT_ERROR(from_json(R"({"model_type": "mixtral", "num_experts_per_tok": 9})"),
                     "9 of 8 experts");
}

TEST(Quantization, SetsTheLayersMatricesAndCountsTheirScales) {
  const auto bytes = [](const std::string& quantization, const std::string& name) {
    const Graph graph =
        from_json(R"({"model_type": "mixtral", "num_hidden_layers": 1, "quantization_config": )" +
                  quantization + "}");
    return std::ranges::find(graph.tensors, name, &Tensor::name)->bytes().count();
  };
  constexpr int64_t kSquare = int64_t{4096} * 4096;
  const std::string query = "layer.0/attention/q/weights";
  const std::string gptq = R"({"quant_method": "gptq", "bits": 4, "group_size": 128})";
  EXPECT_EQ(bytes(gptq, query), kSquare / 2 + kSquare / 128 * 2);
  EXPECT_EQ(bytes(gptq, "head/weights"), 4096 * 32000 * 2);
  EXPECT_EQ(bytes(gptq, "layer.0/mlp/router/weights"), 4096 * 8 * 2);
  EXPECT_EQ(bytes(R"({"quant_method": "gptq", "bits": 8, "group_size": -1})", query),
            kSquare + 8192);
  EXPECT_EQ(bytes(R"({"quant_method": "fp8", "weight_block_size": [128, 128]})", query),
            kSquare + 2048);
  EXPECT_EQ(bytes(R"({"quant_method": "mxfp4"})", query), kSquare * 2);
  EXPECT_INPUT_ERROR(bytes(R"({"quant_method": "aqlm"})", query), "--weights");
}

TEST(Routing, GivesEachTokenItsExpertsInUnequalGroups) {
  for (const int64_t tokens : {1, 100, 1'000'000}) {
    const std::vector<int64_t> rows = route(tokens, 16, 3, 7);
    EXPECT_EQ(std::accumulate(rows.begin(), rows.end(), int64_t{0}), 3 * tokens);
    EXPECT_LE(std::ranges::max(rows), tokens);
    EXPECT_LT(std::ranges::min(rows), std::ranges::max(rows));
    EXPECT_NEAR(real(rows[0]), real(tokens) * 3 / 16, 4 * std::sqrt(real(tokens)));
    EXPECT_EQ(rows, route(tokens, 16, 3, 7));
  }
}

}  // namespace
}  // namespace tpusim
