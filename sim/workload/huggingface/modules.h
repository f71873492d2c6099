// The names that a model's weight matrices have in a checkpoint. A quantization config selects
// matrices by these names.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tpusim::huggingface {

/// A matrix of a layer: its name in the graph, such as "attention/q", and in a checkpoint, such as
/// "self_attn.q_proj".
struct ModuleName {
  std::string_view role;
  std::string_view path;
};

/// How a family names its modules. The defaults are Llama's.
struct ModuleNames {
  /// The name of the base model inside a model that has a head.
  std::string_view base = "model.";
  std::string_view layers = "layers";
  std::string_view embedding = "embed_tokens";
  std::string_view head = "lm_head";
  /// The family's own names. A role that is absent here has Llama's name.
  std::span<const ModuleName> own;
};

extern const ModuleNames kLlamaNames, kBertNames, kRobertaNames, kDistilBertNames, kVitNames,
    kGpt2Names, kPhi3Names, kNeoXNames, kT5Names, kMixtralNames, kDeepSeekNames, kLlama4Names;

enum class ModuleKind : uint8_t { Linear, Expert, Head, Embedding };

struct Module {
  ModuleKind kind = ModuleKind::Linear;
  /// Every name that the module may have, since the name depends on the class and on the version
  /// of transformers that saved the checkpoint.
  std::vector<std::string> names;
};

/// The module that holds the graph's tensor `weights`. Returns nothing for a tensor that is never
/// quantized: a router, a norm, a bias, a table of positions or a classifier.
std::optional<Module> find_module(const ModuleNames& family, bool is_wrapped,
                                  std::string_view weights);

}  // namespace tpusim::huggingface
