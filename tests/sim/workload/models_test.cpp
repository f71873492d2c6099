// The bundled models and Hugging Face configs. Counts are those of torchvision and transformers.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "sim/driver/option_table.h"
#include "sim/workload/workload.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"
#include "tests/support/parse_trace.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr DecoderPhase kDecode = DecoderPhase::Decode;

int64_t cache_elements(const Graph& graph) {
  int64_t sum = 0;
  for (const Tensor& tensor : graph.tensors) {
    const bool is_cache = tensor.kind == TensorKind::Input && tensor.name.ends_with("/cache");
    sum += is_cache ? element_count(tensor.shape) : 0;
  }
  return sum;
}

int64_t marked_output_elements(const Graph& graph) {
  int64_t sum = 0;
  for (const Tensor& tensor : graph.tensors) {
    sum += tensor.is_output ? element_count(tensor.shape) : 0;
  }
  return sum;
}

/// `keys` follow the model's type.
Graph config(const std::string& type, const std::string& keys = "",
             const WorkloadOptions& options = {}) {
  const std::string text = R"({"model_type": ")" + type + (keys.empty() ? "\"" : "\",\n") + keys;
  return load_workload(TempDir().write("m.json", text + "}"), options);
}

std::string head(const std::string& name) { return R"("architectures": [")" + name + "\"]"; }

std::string sizes(int vocabulary, int width, int hidden, int depth, int heads, int kv_heads) {
  return R"("vocab_size": )" + std::to_string(vocabulary) + R"(, "hidden_size": )" +
         std::to_string(width) + R"(, "intermediate_size": )" + std::to_string(hidden) +
         R"(, "num_hidden_layers": )" + std::to_string(depth) + R"(, "num_attention_heads": )" +
         std::to_string(heads) + R"(, "num_key_value_heads": )" + std::to_string(kv_heads);
}

TEST(BundledModels, HaveThePublishedMacsAndParameters) {
  struct Published {
    std::string name;
    int64_t macs, parameters;
  };
  for (const Published& model : {Published{"efficientnet-b4", 4'393'771'024, 19'341'616},
                                 Published{"mobilenet-v2", 300'774'272, 3'504'872},
                                 Published{"bert-base", 11'174'215'680, 109'482'240},
                                 Published{"vit-b16", 17'563'828'224, 86'567'656},
                                 Published{"gpt2", 32'832'159'744, 124'439'808}}) {
    const Graph graph = load_workload(model.name, {.batch = 2});
    EXPECT_EQ(macs(graph), 2 * model.macs) << model.name;
    EXPECT_EQ(parameter_count(graph), model.parameters) << model.name;
  }
  const Graph b0 = load_workload("efficientnet-b0");
  EXPECT_EQ(parameter_count(b0), 5'288'548);
  EXPECT_NEAR(static_cast<double>(macs(b0)), 0.386e9, 0.0005e9);
  EXPECT_EQ(parameter_count(load_workload("llama3-8b")), 8'030'261'248);
  EXPECT_EQ(macs(load_workload("mlp")), 2048 * (1024 + 3 * 2048 + 1000));
}

TEST(BundledKernels, FollowTheirSizes) {
  EXPECT_EQ(macs(load_workload("conv-layer", {.image_size = 14})), 64 * 14 * 14 * 64 * 64 * 9);
  EXPECT_EQ(parameter_count(load_workload("layer-norm")), 2 * 768);
  EXPECT_EQ(macs(load_workload("attention", {.batch = 2})), 2 * 2 * 12 * 512 * 512 * 64);
  EXPECT_EQ(macs(load_workload("bert-block")), int64_t{512} * 768 * (12 * 768 + 2 * 512));
}

TEST(BundledModels, TakeAnyImageSize) {
  for (const int64_t size : {1, 33, 224, 601}) {
    const Graph graph = load_workload("efficientnet-b4", {.image_size = size});
    EXPECT_THAT(graph.tensors[0].shape, ElementsAre(1, 3, size, size));
    EXPECT_EQ(parameter_count(graph), 19'341'616);
  }
  EXPECT_EQ(parameter_count(load_workload("vit-b16", {.image_size = 384})), 86'859'496);
}

TEST(Decode, ReadsTheGroupedCacheOnceAndWritesOneTokenOfIt) {
  const Graph graph = load_workload("llama3-8b", {.batch = 4, .seq = 2000, .phase = kDecode});
  constexpr int64_t kPerToken = int64_t{2} * 32 * 8 * 128;
  constexpr int64_t kMatrices = 8'030'261'248 - int64_t{128'256 + 65} * 4096;
  EXPECT_EQ(cache_elements(graph), kPerToken * 4 * 2000);
  EXPECT_EQ(marked_output_elements(graph), kPerToken * 4);
  EXPECT_EQ(macs(graph), 4 * (kMatrices + int64_t{2} * 32 * 4096 * 2000));
  EXPECT_EQ(graph.tokens, 4);
}

TEST(Prefill, WritesTheWholeCacheAndReadsNone) {
  const Graph graph = load_workload("gpt2", {.batch = 3, .seq = 100});
  EXPECT_EQ(cache_elements(graph), 0);
  EXPECT_EQ(marked_output_elements(graph), 2 * 12 * 768 * 300);
  EXPECT_EQ(graph.tokens, 300);
}

TEST(ShapeOptions, SetATracesVariables) {
  const Graph graph = parse_trace("vars: {a: 1, b: 2 * a}\nlayers: [matmul: {m: a, n: b, k: 5}]",
                                  "t.yaml", {.dims = {{"a", 3}}});
  EXPECT_EQ(macs(graph), 3 * 6 * 5);
}

TEST(ShapeOptions, AreRefusedWhereTheyCannotApply) {
  EXPECT_INPUT_ERROR(load_workload("resnet50", {.seq = 8}), "--seq does not apply", "image_size");
  EXPECT_INPUT_ERROR(load_workload("bert-base", {.phase = kDecode}), "--phase does not apply");
  EXPECT_INPUT_ERROR(load_workload("gpt2", {.seq = 8, .dims = {{"seq", 9}}}), "both set 'seq'");
  EXPECT_INPUT_ERROR(load_workload("gpt2", {.seq = 1025, .phase = kDecode}), "1024 positions");
  EXPECT_INPUT_ERROR(load_workload("matmul:2x2x2", {.image_size = 8}), "--image-size does not");
  EXPECT_INPUT_ERROR(load_workload(TempDir().write("t.csv", "a,1,2,3"), {.dims = {{"n", 1}}}),
                     "t.csv", "--dim does not apply");
  EXPECT_INPUT_ERROR(
      parse_trace("vars: {seq: 1}\nlayers: [matmul: {m: 1, n: 1, k: 1}]", "t.yaml", {.seq = 2}),
      "--seq would change nothing");
  EXPECT_INPUT_ERROR(config("vit", "", {.seq = 8}), "m.json", "--seq does not", "--image-size");
  EXPECT_INPUT_ERROR(config("bert", "", {.phase = kDecode}), "--phase does not apply");
  EXPECT_INPUT_ERROR(config("roberta", "", {.seq = 511}), "510 positions");
}

TEST(ShapeOptions, DimAddsUpAndReadsBackWhatItPrints) {
  const Option& dim = *std::ranges::find(all_options(), "dim", &Option::name);
  RunOptions options;
  dim.parse("b=2", "--dim", options);
  dim.parse("a = 1,c=3", "--dim", options);
  EXPECT_EQ(dim.print(options), SettingValue(std::string("a=1,b=2,c=3")));
  EXPECT_INPUT_ERROR(dim.parse("a=4", "--dim", options), "twice");
  EXPECT_INPUT_ERROR(dim.parse("4", "--dim", options), "NAME=N");
}

TEST(HuggingFace, EncodersHaveThePublishedParameters) {
  const std::string roberta = R"("max_position_embeddings": 514, "type_vocab_size": 1)";
  EXPECT_EQ(parameter_count(config("bert")), 109'482'240);
  EXPECT_EQ(parameter_count(config("bert", sizes(30522, 1024, 4096, 24, 16, 16))), 335'141'888);
  EXPECT_EQ(parameter_count(config("bert", head("BertForMaskedLM"))), 109'514'298);
  EXPECT_EQ(parameter_count(config("bert", head("BertForPreTraining"))), 110'106'428);
  EXPECT_EQ(parameter_count(config("bert", head("BertForSequenceClassification"))), 109'483'778);
  EXPECT_EQ(parameter_count(config("bert", head("BertForQuestionAnswering"))), 108'893'186);
  EXPECT_EQ(parameter_count(config("roberta", roberta)), 124'645'632);
  EXPECT_EQ(parameter_count(config("xlm-roberta")), 109'482'240);
  EXPECT_EQ(parameter_count(config("distilbert")), 66'362'880);
  EXPECT_EQ(parameter_count(config("distilbert", head("DistilBertForMaskedLM"))), 66'985'530);
  EXPECT_EQ(parameter_count(config("vit")), 86'389'248);
}

TEST(HuggingFace, DecodersHaveThePublishedParameters) {
  const std::string tied = R"(, "tie_word_embeddings": true)";
  EXPECT_EQ(parameter_count(config("gpt2", R"("n_embd": 1600, "n_layer": 48.0, "n_head": 25,
                                              "n_inner": null)")),
            1'557'611'200);
  EXPECT_EQ(parameter_count(config("llama")), 6'738'415'616);
  EXPECT_EQ(parameter_count(config("llama", sizes(128256, 8192, 28672, 80, 64, 8))),
            70'553'706'496);
  EXPECT_EQ(parameter_count(config("llama", sizes(128256, 2048, 8192, 16, 32, 8) + tied)),
            1'235'814'400);
  EXPECT_EQ(parameter_count(config("mistral")), 7'241'732'096);
  EXPECT_EQ(parameter_count(config("qwen2", sizes(152064, 3584, 18944, 28, 28, 4))), 7'615'616'512);
  EXPECT_EQ(parameter_count(config("qwen2", sizes(151936, 896, 4864, 24, 14, 2) + tied)),
            494'032'768);
  EXPECT_EQ(parameter_count(config("qwen3", sizes(151936, 1024, 3072, 28, 16, 8) + tied)),
            596'049'920);
  EXPECT_EQ(parameter_count(config("gemma")), 8'537'680'896);
  EXPECT_EQ(parameter_count(config("gemma", sizes(256000, 2048, 16384, 18, 8, 1))), 2'506'172'416);
  EXPECT_EQ(parameter_count(config("gemma2")), 2'614'341'888);
  EXPECT_EQ(parameter_count(config("gemma3_text", sizes(262144, 1152, 6912, 26, 4, 1))),
            999'885'952);
}

TEST(HuggingFace, ReadsTheLanguageModelInsideGemma3AndWarns) {
  const Graph graph = config("gemma3", R"("torch_dtype": "float16", "vision_config": {},
      "text_config": {"hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34})");
  EXPECT_EQ(parameter_count(graph), 3'880'263'168);
  EXPECT_EQ(graph.tensors[0].type, DataType::Float16);
  EXPECT_THAT(graph.warnings, ElementsAre(HasSubstr("vision tower is left out")));
}

TEST(HuggingFace, AgreesWithTheBundledTraces) {
  const auto agree = [](const std::string& name, const std::string& type, const std::string& keys,
                        const WorkloadOptions& options) {
    const Graph read = config(type, keys, options);
    const Graph bundled = load_workload(name, options);
    EXPECT_EQ(macs(read), macs(bundled)) << name;
    EXPECT_EQ(parameter_count(read), parameter_count(bundled)) << name;
    EXPECT_EQ(read.operators.size(), bundled.operators.size()) << name;
    EXPECT_EQ(read.tokens, bundled.tokens) << name;
  };
  agree("bert-base", "bert", "", {.batch = 2});
  agree("gpt2", "gpt2", "", {.seq = 77, .phase = kDecode});
  agree("llama3-8b", "llama", sizes(128256, 4096, 14336, 32, 32, 8), {});
  agree("vit-b16", "vit", head("ViTForImageClassification") + R"(, "num_labels": 1000)",
        {.batch = 2, .image_size = 64});
}

TEST(HuggingFace, ASlidingWindowBoundsTheCache) {
  const WorkloadOptions options{.seq = 8000, .phase = kDecode};
  EXPECT_EQ(cache_elements(config("mistral", "", options)), 2 * 1024 * 32 * 4096);
  EXPECT_EQ(cache_elements(config("mistral", R"("sliding_window": null)", options)),
            2 * 1024 * 32 * 8000);
  EXPECT_EQ(cache_elements(config("gemma2", "", options)), 2 * 1024 * 13 * (4096 + 8000));
  EXPECT_EQ(cache_elements(config("gemma3_text", "", options)), 2 * 1024 * (22 * 4096 + 4 * 8000));
}

// The counts are those of transformers 5 on the meta device.
TEST(HuggingFace, AliasesNestingAndNullsMeanWhatTheyDoToTransformers) {
  const auto read = [](const char* text, const WorkloadOptions& options = {}) {
    return load_workload(TempDir().write("config.json", text), options);
  };
  EXPECT_EQ(
      parameter_count(read(
          R"({"model_type": "distilbert", "hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2, "hidden_dim": 512})")),
      4'369'152);
  EXPECT_EQ(
      parameter_count(read(
          R"({"model_type": "gemma3", "text_config": {"tie_word_embeddings": false, "num_hidden_layers": 2}})")),
      759'862'528);
  EXPECT_INPUT_ERROR(read(R"({"model_type": "llama", "hidden_size": null})"), "hidden_size",
                     "null");
  // Keys and values of 4,096 features in each of 2 layers.
  EXPECT_EQ(
      cache_elements(read(
          R"({"model_type": "llama", "sliding_window": 512, "num_hidden_layers": 2, "head_dim": null})",
          {.seq = 2000, .phase = DecoderPhase::Decode})),
      2 * 2 * 4096 * 512);
}

TEST(HuggingFace, ReadsAFolderAndLabelsWithEmoji) {
  const TempDir dir;
  const std::filesystem::path file = dir.write(
      "config.json", R"({"model_type": "bert", "architectures": ["BertForSequenceClassification"],
                         "id2label": {"0": "\ud83d\ude00", "1": "b", "2": "c"}})");
  const Graph graph = load_workload(file.parent_path());
  EXPECT_EQ(graph.name, file.parent_path().filename());
  EXPECT_THAT(graph.tensors.back().shape, ElementsAre(1, 3));
}

TEST(HuggingFace, RefusesWhatIsNotModelled) {
  EXPECT_INPUT_ERROR(config("mamba"), "m.json:1", "'mamba'", "llama, mistral, qwen2");
  EXPECT_INPUT_ERROR(config("llama", R"("num_local_experts": 8)"), "m.json:2", "experts",
                     "mixtral");
  EXPECT_INPUT_ERROR(config("bert", head("BertLMHeadModel")), "architectures", "ForMaskedLM");
  EXPECT_INPUT_ERROR(config("llama", R"("num_key_value_heads": 5)"), "m.json", "must divide");
  EXPECT_INPUT_ERROR(config("llama", R"("hidden_size": 0)"), "m.json:2: hidden_size");
  EXPECT_INPUT_ERROR(load_workload(TempDir().write("m.json", "{}")), "no 'model_type'");
  EXPECT_INPUT_ERROR(config("llama", R"("a": [1, 2)"), "m.json:2", "not valid JSON");
  EXPECT_INPUT_ERROR(load_workload(TempDir().write("m.json", "```json\n{}\n```")), "not valid JSON",
                     "remove the ```");
}

}  // namespace
}  // namespace tpusim
