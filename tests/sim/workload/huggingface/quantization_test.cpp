#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "models/numerics/data_type.h"
#include "sim/graph/graph.h"
#include "sim/graph/opcodes.h"
#include "sim/workload/common/options.h"
#include "sim/workload/workload.h"
#include "tests/sim/workload/huggingface/configs.h"
#include "tests/support/input_error.h"
#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using enum DataType;
using testing::ElementsAre;
using testing::HasSubstr;

Graph quantized(const std::string& scheme, const std::string& type = "llama") {
  return load_config(small_config(type, R"("quantization_config": {)" + scheme + "}"));
}

DataType stored_type(const Graph& graph, const std::string& matrix) {
  return tensor_named(graph, matrix + "/weights").type;
}

/// The types of the first layer's query and gate matrices, the second layer's, and the head's.
std::vector<DataType> stored_types(const Graph& graph) {
  return {stored_type(graph, "layer.0/attention/q"), stored_type(graph, "layer.0/mlp/gate"),
          stored_type(graph, "layer.1/attention/q"), stored_type(graph, "layer.1/mlp/gate"),
          stored_type(graph, "head")};
}

std::string groups(const std::string& list) {
  return R"("quant_method": "compressed-tensors", "config_groups": {)" + list + "}";
}

TEST(QuantizedConfig, IsFoundWhereverVllmLooks) {
  const std::string scheme = R"({"quant_method": "gptq", "bits": 8})";
  const std::string key = R"("quantization_config": )" + scheme;
  for (const std::string& config :
       {small_config("llama", R"("compression_config": )" + scheme),
        R"({"model_type": "llava", "text_config": )" + small_config("llama", key) + "}",
        R"({"model_type": "llava", )" + key + R"(, "text_config": )" + small_config("llama") +
            "}"}) {
    EXPECT_EQ(stored_type(load_config(config), "layer.1/mlp/down"), Int8) << config;
  }
  for (const auto& [file, text] : std::vector<std::pair<std::string, std::string>>{
           {"hf_quant_config.json", R"({"quantization": {"quant_algo": "W4A16_AWQ"}})"},
           {"quantize_config.json", R"({"bits": 4, "desc_act": false})"},
           {"quant_config.json", R"({"w_bit": 4, "q_group_size": 64})"}}) {
    const TempDir dir;
    const std::filesystem::path config = dir.write("config.json", small_config("llama"));
    EXPECT_THAT(dir.write(file, text), HasSubstr(file));
    EXPECT_EQ(stored_type(load_workload(config.parent_path()), "layer.1/mlp/down"), Int4) << file;
    EXPECT_EQ(stored_type(load_workload(dir.write("other.json", small_config("llama"))),
                          "layer.1/mlp/down"),
              BFloat16);
  }
}

TEST(QuantizedConfig, CountsEachMethodsScalesAndZeroPoints) {
  const std::vector<std::pair<std::string, double>> bits_per_weight{
      {R"("quant_method": "awq", "bits": 4, "group_size": 128)", 4 + 20.0 / 128},
      {R"("quant_method": "gptq", "bits": 4, "group_size": 32, "sym": false)", 4 + 20.0 / 32},
      {R"("quant_method": "gptq", "bits": 4, "group_size": 32, "sym": true)", 4.5},
      // The figures of the QLoRA paper.
      {R"("load_in_4bit": true)", 4.5},
      {R"("load_in_4bit": true, "bnb_4bit_use_double_quant": true)", 4.127},
      {R"("quant_algo": "NVFP4")", 4.5},
      {R"("quant_algo": "FP8")", 8 + 16.0 / 256},
      {groups(
           R"("g": {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "float", "group_size": 32}})"),
       4.25},
      {groups(
           R"("g": {"targets": ["Linear"], "weights": {"num_bits": 4, "symmetric": false, "group_size": 64}})"),
       4 + 20.0 / 64},
  };
  for (const auto& [scheme, bits] : bits_per_weight) {
    const Tensor weights = tensor_named(quantized(scheme), "layer.0/attention/q/weights");
    EXPECT_NEAR(weights.bytes().real() * 8 / (256 * 256), bits, 0.02) << scheme;
  }
}

TEST(QuantizedConfig, SelectsModulesAsItsLibraryDoes) {
  constexpr DataType kWide = BFloat16;
  const std::string int8_everywhere = R"("a": {"targets": ["Linear"], "weights": {"num_bits": 8}})";
  const std::vector<std::pair<std::string, std::vector<DataType>>> cases{
      {R"("quant_method": "awq", "modules_to_not_convert": ["mlp"])",
       {Int4, kWide, Int4, kWide, kWide}},
      {R"("quant_method": "awq", "ignore": ["layers.1."], "lm_head": true)",
       {Int4, Int4, kWide, kWide, Int4}},
      {R"("quant_method": "fp8", "modules_to_not_convert": ["mlp.gate", "model.layers.*.self_attn"])",
       {kWide, Float8, kWide, Float8, kWide}},
      {R"("quant_method": "fp8", "ignored_layers": ["model.layers.1.mlp.gate_proj"])",
       {Float8, Float8, Float8, kWide, kWide}},
      {R"("load_in_8bit": true, "llm_int8_skip_modules": ["q_proj"])",
       {kWide, Int8, kWide, Int8, Int8}},
      {R"("quant_method": "gptq", "modules_in_block_to_quantize": [["self_attn.q_proj"]])",
       {Int4, kWide, Int4, kWide, kWide}},
      {R"("quant_method": "gptq", "dynamic": {"-:.*0\\.mlp": {}, "+:.*\\.1\\.": {"bits": 8}})",
       {Int4, kWide, Int8, Int8, kWide}},
      {R"("quant_algo": "FP8", "exclude_modules": ["lm_head", "model.layers.0*"])",
       {kWide, kWide, Float8, Float8, kWide}},
      {R"("quant_algo": "MIXED_PRECISION", "quantized_layers": {"model.layers.1.mlp.gate_proj": {"quant_algo": "FP8"}})",
       {kWide, kWide, kWide, Float8, kWide}},
      {groups(int8_everywhere) + R"(, "ignore": ["lm_head", "re:.*0.self_attn", "mlp"])",
       {kWide, Int8, Int8, Int8, kWide}},
      // A name comes before a regular expression, and that before a class.
      {groups(int8_everywhere + R"(, "b": {"targets": ["re:.*mlp"], "weights": {"num_bits": 4}},
              "c": {"targets": ["model.layers.1.mlp.gate_proj"], "weights": {"type": "float"}})"),
       {Int8, Int4, Int8, Float8, Int8}},
  };
  for (const auto& [scheme, types] : cases) {
    EXPECT_EQ(stored_types(quantized(scheme)), types) << scheme;
  }
}

TEST(QuantizedConfig, UsesEachFamilysOwnNames) {
  const std::vector<std::vector<std::string>> cases{
      {"gpt2", "transformer.h.1.attn.c_attn", "layer.1/attention/v"},
      {"phi3", "model.layers.1.mlp.gate_up_proj", "layer.1/mlp/up"},
      {"gpt_neox", "gpt_neox.layers.1.mlp.dense_4h_to_h", "layer.1/mlp/down"},
      {"bert", "bert.encoder.layer.1.attention.self.key", "layer.1/attention/k"},
      {"t5", "encoder.block.1.layer.1.DenseReluDense.wo", "encoder/layer.1/mlp/down"},
      {"mixtral", "model.layers.1.block_sparse_moe.experts.0.w3", "layer.1/mlp/experts/up"},
      {"qwen2_moe", "model.layers.1.mlp.shared_expert.up_proj", "layer.1/mlp/shared/up"},
      {"deepseek_v3", "model.layers.1.self_attn.kv_b_proj", "layer.1/attention/v"},
      {"gemma3", "language_model.model.layers.1.mlp.up_proj", "layer.1/mlp/up"},
  };
  for (const std::vector<std::string>& row : cases) {
    const Graph graph =
        quantized(groups(R"("g": {"weights": {}, "targets": [")" + row[1] + "\"]}"), row[0]);
    EXPECT_EQ(stored_type(graph, row[2]), Int8) << row[0];
    EXPECT_EQ(stored_type(graph, "layer.1/attention/out"), BFloat16) << row[0];
  }
}

TEST(QuantizedConfig, AModelWithoutAHeadHasShorterNames) {
  const Graph graph = load_config(small_config("llama", R"("architectures": ["LlamaModel"],
      "quantization_config": {"quant_method": "fp8", "ignore": ["re:layers.0"]})"));
  EXPECT_EQ(stored_type(graph, "layer.0/mlp/up"), BFloat16);
  EXPECT_EQ(stored_type(graph, "layer.1/mlp/up"), Float8);
}

TEST(QuantizedConfig, MlxQuantizesTheTablesToo) {
  const Graph graph =
      load_config(small_config("llama", R"("quantization": {"group_size": 64, "bits": 8,
      "model.layers.0.mlp.gate_proj": false, "model.layers.1.mlp.gate_proj": {"bits": 4}})"));
  EXPECT_THAT(stored_types(graph), ElementsAre(Int8, BFloat16, Int8, Int4, Int8));
  // MLX's own figure for 8 bits is 8.5 bits a weight.
  EXPECT_EQ(tensor_named(graph, "words/weights").bytes().count(), 1000 * 256 * 17 / 16);
}

TEST(QuantizedConfig, QuantizesActivationsOnceForEachInput) {
  const Graph graph = quantized(groups(R"("g": {"targets": ["re:.*self_attn"], "weights": {},
                                                "input_activations": {"dynamic": true}})"));
  verify(graph);
  for (const Operator& op : graph.operators) {
    if (op.opcode == Opcode::Matmul) {
      EXPECT_EQ(graph.tensor(op.inputs[0]).type, graph.tensor(op.inputs[1]).type) << op.name;
      EXPECT_EQ(graph.tensor(op.result()).type, BFloat16) << op.name;
    }
  }
  // In each layer, the queries, keys and values share one input, and the output has another.
  EXPECT_EQ(std::ranges::count(graph.operators, Opcode::Quantize, &Operator::opcode), 4);
  EXPECT_EQ(std::ranges::count(quantized(R"("quant_method": "awq")").operators, Opcode::Quantize,
                               &Operator::opcode),
            0);
}

TEST(QuantizedConfig, FineTunesWithWideActivations) {
  const auto cycles = [](const std::string& more) {
    const TempDir folder;
    const std::string scheme =
        groups(R"("g": {"targets": ["re:.*self_attn"], "weights": {})" + more + "}");
    folder.write("config.json",
                 small_config("llama", R"("quantization_config": {)" + scheme + "}"));
    return result_of("tpusim run config.json -c tpu-v5e --seq 16 --train --lora 8",
                     {.folder = folder.path()})["total"]["cycles"];
  };
  EXPECT_EQ(cycles(R"(, "input_activations": {"dynamic": true})"), cycles(""));
}

TEST(QuantizedConfig, SetsTheKvCache) {
  for (
      const std::string scheme :
      {R"({"quant_method": "compressed-tensors", "kv_cache_scheme": {"num_bits": 8, "type": "float"}})",
       R"({"quant_algo": null, "kv_cache_quant_algo": "FP8"})"}) {
    const Graph graph = load_config(small_config("llama", R"("quantization_config": )" + scheme),
                                    {.seq = 100, .phase = DecoderPhase::Decode});
    const Tensor keys = tensor_named(graph, "layer.0/attention/k/cache");
    EXPECT_EQ(keys.type, Float8);
    EXPECT_EQ(keys.bytes().count(), 100 * 4 * (64 + 2));
    EXPECT_EQ(stored_type(graph, "layer.0/attention/k"), BFloat16);
  }
}

TEST(QuantizedConfig, NeverGuessesInSilence) {
  EXPECT_INPUT_ERROR(quantized(R"("bits": 4)"), "add a 'quant_method'", "gptq");
  EXPECT_INPUT_ERROR(quantized(R"("quant_method": "gptq", "bits": 3)"), "4 and 8", "--weights");
  EXPECT_INPUT_ERROR(quantized(R"("quant_algo": "FP6")"), "'FP6'", "--weights");
  EXPECT_INPUT_ERROR(quantized(groups(R"("g": {"targets": ["re:("], "weights": {}})")),
                     "regular expression");
  EXPECT_INPUT_ERROR(
      quantized(groups("") + R"(, "sparsity_config": {"format": "sparse-24-bitmask"})"),
      "--sparsity 2:4");
  EXPECT_THAT(quantized(groups(R"("g": {"targets": ["Conv2d"], "weights": {}})")).warnings,
              ElementsAre(HasSubstr("selects none")));
}

}  // namespace
}  // namespace tpusim
