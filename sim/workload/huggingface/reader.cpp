#include "sim/workload/huggingface/reader.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/workload/huggingface/families.h"
#include "sim/workload/huggingface/quantize.h"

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

/// Whose `tie_word_embeddings` ties the head of a wrapped language model.
enum class TiedBy : uint8_t { Either, Wrapper, TextConfig };

/// The wrappers that differ from the rule: a wrapper's text config names its own `model_type`, and
/// either config may tie the head.
struct Wrapper {
  std::string_view model_type;
  /// The language model's type, if its config does not name one.
  std::string_view text_type;
  TiedBy tied_by = TiedBy::Either;
  /// Without a text config, the language model's keys are at the top of the file.
  bool may_be_flat = false;
};

constexpr auto kWrappers = std::to_array<Wrapper>({
    {"gemma3", "gemma3_text", TiedBy::Wrapper, true},
    {"llama4", "llama4_text", TiedBy::TextConfig, true},
    {"qwen2_vl", "qwen2_vl_text", TiedBy::Either, true},
    {"qwen2_5_vl", "qwen2_5_vl_text", TiedBy::Either, true},
    {"qwen3_vl", "qwen3_vl_text"},
    {"qwen3_vl_moe", "qwen3_vl_moe_text"},
    {"llava", "llama"},
    {"llava_next", "llama"},
    {"llava_onevision", "qwen2"},
    {"mistral3", "mistral"},
    {"paligemma", "gemma"},
});

template <typename Rows>
const typename Rows::value_type* row_of(const Rows& rows, std::string_view model_type) {
  const auto found = std::ranges::find_if(
      rows, [&](const auto& row) { return equal_ignoring_case(row.model_type, trim(model_type)); });
  return found == rows.end() ? nullptr : &*found;
}

std::string families_read() {
  std::vector<std::string_view> types(model_families().size());
  std::ranges::transform(model_families(), types.begin(), &ModelFamily::model_type);
  return fmt::format("tpusim reads {}, and wrappers around them", fmt::join(types, ", "));
}

[[noreturn]] void refuse_family(const YamlNode& type) {
  type.fail(fmt::format(
      "{} is not modelled; {}. If the model is built like one of these, change model_type to that. "
      "If not, run it from Python, which builds any model of transformers "
      "(docs/guides/pytorch.md):\n"
      "  import tpusim, transformers as t; "
      "print(tpusim.run(t.AutoConfig.from_pretrained({:?})))",
      quote(type.text()), families_read(), type.file()));
}

struct LanguageModel {
  const ModelFamily& family;
  /// The language model's keys: the whole file, or the part that a wrapper holds.
  ModelConfig config;
  /// Set if the file's `model_type` is a wrapper's.
  std::optional<Wrapper> wrapper;
};

const YamlNode* find_text_config(const ModelConfig& config) {
  for (const std::string_view key : {"text_config", "llm_config", "language_config"}) {
    if (const YamlNode* text = config.find(key)) {
      return text;
    }
  }
  return nullptr;
}

LanguageModel find_language_model(const ModelConfig& whole) {
  const YamlNode* type = whole.find("model_type");
  if (type == nullptr) {
    whole.root.fail("there is no 'model_type', so this is not a Hugging Face config.json; " +
                    families_read());
  }
  if (const ModelFamily* family = row_of(model_families(), type->text())) {
    return {*family, whole};
  }
  const Wrapper* known = row_of(kWrappers, type->text());
  const Wrapper wrapper = known != nullptr ? *known : Wrapper{};
  const YamlNode* nested = find_text_config(whole);
  if (nested == nullptr && !wrapper.may_be_flat) {
    refuse_family(*type);
  }
  const ModelConfig text{nested != nullptr ? *nested : whole.root};
  const YamlNode* stated = text.find("model_type");
  // Some text configs repeat their wrapper's type.
  const bool is_stated = stated != nullptr && stated->text() != type->text();
  const ModelFamily* family =
      row_of(model_families(), is_stated ? std::string_view(stated->text()) : wrapper.text_type);
  if (family == nullptr) {
    refuse_family(is_stated ? *stated : *type);
  }
  return {*family, text, wrapper};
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
  if (config.flag("is_decoder", false) && !model.attention.causal) {
    config.find("is_decoder")->fail("a causal encoder is not modelled; export the model to ONNX");
  }
  if (!config.flag("is_causal", true) && !config.is_null("is_causal") && model.encoder_layers > 0) {
    config.find("is_causal")->fail("it is not modelled in this family; export the model to ONNX");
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

/// A wrapper's class may have any name, so a name that is not known gives the usual head.
ModelHead read_head(const ModelConfig& config, const TransformerModel& model, bool is_wrapper) {
  const ModelKind kind = model.patches ? Vision : (model.attention.causal ? Decoder : Encoder);
  const YamlNode* list = config.find("architectures");
  const ModelHead usual = kind == Decoder ? NextToken : model.head;
  if (list == nullptr || list->items().empty()) {
    return usual;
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
  if (is_wrapper) {
    return usual;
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

bool ties_head(const ModelConfig& whole, TiedBy tied_by, bool by_family, const ModelConfig& text) {
  constexpr std::string_view kKey = "tie_word_embeddings";
  if (tied_by == TiedBy::Wrapper) {
    return whole.flag(kKey, by_family);
  }
  return text.flag(kKey, by_family) || (tied_by == TiedBy::Either && whole.flag(kKey, false));
}

TransformerModel read_transformer_model(const ModelConfig& whole, const LanguageModel& language) {
  const auto& [family, text, wrapper] = language;
  TransformerModel model = family.read(text);
  refuse_variants(text, model);
  model.is_bidirectional |=
      model.attention.causal && text.find("is_causal") != nullptr && !text.flag("is_causal", true);
  model.head =
      read_head(text.find("architectures") != nullptr ? text : whole, model, wrapper.has_value());
  model.type = read_type(whole, read_type(text, model.type));
  model.ties_head = ties_head(whole, wrapper.value_or(Wrapper{}).tied_by, model.ties_head, text);
  const YamlNode* labels = whole.find("id2label");
  model.labels = whole.optional_size(
      "num_labels", labels == nullptr ? model.labels : std::ssize(labels->entries()));
  if (const YamlNode* vision = whole.find("vision_config")) {
    model.warnings.push_back(
        fmt::format("{}: the vision tower is left out; this is the language model alone, a {}",
                    vision->place(), family.model_type));
  } else if (&text.root != &whole.root) {
    model.warnings.push_back(fmt::format(
        "{}: this is the language model alone, a {}; the rest of {} is left out", text.root.place(),
        family.model_type, quote(whole.root.at("model_type").text())));
  }
  return model;
}

}  // namespace

bool knows_family(const std::string& path) {
  const YamlNode root = parse_json(read_text_file(path), path);
  try {
    find_language_model({root});
    return true;
  } catch (const InputError&) {
    // The reader has the better message for a file that is no config at all.
    return ModelConfig{root}.find("model_type") == nullptr;
  }
}

Graph read(const std::string& path, const WorkloadOptions& options) {
  const YamlNode root = parse_json(read_text_file(path), path);
  const ModelConfig whole{root};
  const LanguageModel language = find_language_model(whole);
  TransformerModel model = read_transformer_model(whole, language);
  model.name = model_name(path);
  const std::optional<Quantization> quantization = read_quantization(whole, language.config, path);
  Graph graph = located([&] { return path; }, [&] { return build_transformer(model, options); });
  if (quantization) {
    ModuleNames names = *language.family.names;
    // A checkpoint of the base model alone has no prefix before its modules.
    if (whole.find("architectures") != nullptr && (model.head == None || model.head == Pooler)) {
      names.base = "";
    }
    quantize(graph, *quantization, names, language.wrapper.has_value());
  }
  graph.has_open_types = true;
  return graph;
}

}  // namespace tpusim::huggingface
