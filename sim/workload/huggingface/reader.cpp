#include "sim/workload/huggingface/reader.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/workload/huggingface/families.h"
#include "sim/workload/huggingface/quantization.h"

namespace tpusim::huggingface {
namespace {

using enum ModelHead;

enum ModelKind : uint8_t { Encoder = 1, Decoder = 2, Vision = 4 };

/// Maps the suffix of a class name in `architectures` to a head. The first matching row is used.
struct HeadName {
  std::string_view suffix;
  ModelHead head;
  int kinds;
};

constexpr auto kHeads = std::to_array<HeadName>({
    {"ForCausalLM", NextToken, Decoder},
    {"LMHeadModel", NextToken, Decoder},
    {"ForConditionalGeneration", NextToken, Decoder},
    {"ForMaskedLM", MaskedToken, Encoder},
    {"ForPreTraining", Pretraining, Encoder},
    {"ForSequenceClassification", SequenceClass, Encoder | Decoder},
    {"ForTokenClassification", TokenClass, Encoder | Decoder},
    {"ForQuestionAnswering", AnswerSpan, Encoder | Decoder},
    {"ForImageClassification", ImageClass, Vision},
    {"DoubleHeadsModel", None, 0},
    {"Model", None, Encoder | Decoder | Vision},
});

std::string families_read() {
  std::vector<std::string_view> types(model_families().size());
  std::ranges::transform(model_families(), types.begin(), &ModelFamily::model_type);
  return fmt::format(
      "tpusim reads {}. If the model is built like one of these, change model_type to that; if "
      "not, "
      "write its layers as a trace (docs/reference/traces.md)",
      fmt::join(types, ", "));
}

const ModelFamily& find_family(const ModelConfig& config) {
  const YamlNode* type = config.find("model_type");
  if (type == nullptr) {
    config.root.fail("there is no 'model_type', so this is not a Hugging Face config.json; " +
                     families_read());
  }
  for (const ModelFamily& family : model_families()) {
    if (equal_ignoring_case(family.model_type, trim(type->text()))) {
      return family;
    }
  }
  type->fail(fmt::format("{} is not modelled; {}", quote(type->text()), families_read()));
}

/// Refuses keys that would change a family's structure in a way that is not modelled.
void refuse_variants(const ModelConfig& config, const TransformerModel& model) {
  for (const std::string_view key : {"num_local_experts", "num_experts", "n_routed_experts"}) {
    if (config.count(key, 0) > 1 && model.experts.count == 1) {
      config.find(key)->fail(
          "this family has no experts; remove the key, or give a model_type that has, such as "
          "mixtral");
    }
  }
  if (config.flag("add_cross_attention", false)) {
    config.find("add_cross_attention")->fail("it is not modelled; export the model to ONNX");
  }
  const YamlNode* positions = config.find("position_embedding_type");
  if (positions != nullptr && lower_case(positions->text()).starts_with("relative")) {
    positions->fail("only absolute positions are modelled; export the model to ONNX");
  }
  const YamlNode* pruned = config.find("pruned_heads");
  if (pruned != nullptr && !pruned->entries().empty()) {
    pruned->fail("they are not modelled; export the model to ONNX");
  }
}

ModelHead read_head(const ModelConfig& config, const TransformerModel& model) {
  const ModelKind kind = model.patches ? Vision : (model.attention.causal ? Decoder : Encoder);
  const YamlNode* list = config.find("architectures");
  if (list == nullptr || list->items().empty()) {
    return kind == Decoder ? NextToken : model.head;
  }
  const std::string name = lower_case(trim(list->items()[0].text()));
  const auto* found = std::ranges::find_if(
      kHeads, [&](const HeadName& head) { return name.ends_with(lower_case(head.suffix)); });
  if (model.encoder_layers > 0 &&
      (name.ends_with("encodermodel") || (found != kHeads.end() && found->head > NextToken))) {
    list->fail(
        "only the whole of an encoder and a decoder is modelled; give T5ForConditionalGeneration");
  }
  if (found != kHeads.end() && (found->kinds & kind) != 0) {
    return found->head == None ? model.head : found->head;
  }
  std::vector<std::string_view> suffixes;
  for (const HeadName& head : kHeads) {
    if ((head.kinds & kind) != 0) {
      suffixes.push_back(head.suffix);
    }
  }
  list->fail(fmt::format("the head of {} is not modelled; this family's are {}",
                         quote(list->items()[0].text()), fmt::join(suffixes, ", ")));
}

DataType read_type(const ModelConfig& config, DataType otherwise) {
  constexpr auto kNames = std::to_array<std::string_view>({"float32", "bfloat16", "float16"});
  constexpr std::array kTypes{DataType::Float32, DataType::BFloat16, DataType::Float16};
  for (const std::string_view key : {"dtype", "torch_dtype"}) {
    if (const YamlNode* node = config.find(key)) {
      return kTypes[node->choice(kNames)];
    }
  }
  return otherwise;
}

/// The model's name is the file's, or its folder's if the file is called config.json.
std::string model_name(const std::string& path) {
  const std::string folder =
      std::filesystem::absolute(path).lexically_normal().parent_path().filename();
  return file_stem(path) == "config" && !folder.empty() ? folder : file_stem(path);
}

TransformerModel read_transformer_model(const YamlNode& config) {
  const ModelConfig whole{config};
  const ModelFamily& family = find_family(whole);
  const YamlNode* nested = family.is_nested ? whole.find("text_config") : nullptr;
  const ModelConfig text{nested != nullptr ? *nested : config};
  TransformerModel model = family.read(text);
  refuse_variants(text, model);
  model.head = read_head(whole, model);
  model.type = read_type(whole, read_type(text, model.type));
  model.ties_head = whole.flag("tie_word_embeddings", model.ties_head);
  const YamlNode* labels = whole.find("id2label");
  model.labels = whole.optional_size(
      "num_labels", labels == nullptr ? model.labels : std::ssize(labels->entries()));
  if (const YamlNode* vision = whole.find("vision_config")) {
    model.warnings.push_back(vision->place() +
                             ": the vision tower is left out; this is the language model alone");
  }
  if (const YamlNode* quantization = whole.find("quantization_config")) {
    model.quantization = read_quantization({*quantization});
  }
  return model;
}

}  // namespace

Graph read(const std::string& path, const WorkloadOptions& options) {
  TransformerModel model = read_transformer_model(parse_json(read_text_file(path), path));
  model.name = model_name(path);
  Graph graph = located([&] { return path; }, [&] { return build_transformer(model, options); });
  graph.has_open_types = true;
  return graph;
}

}  // namespace tpusim::huggingface
