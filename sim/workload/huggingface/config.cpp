#include "sim/workload/huggingface/config.h"

#include <algorithm>
#include <array>

namespace tpusim::huggingface {
namespace {

constexpr int64_t kMaxDepth = 4096;
constexpr int64_t kMaxSize = int64_t{1} << 40;

struct Activation {
  std::string_view name;
  Opcode opcode;
};

constexpr auto kActivations = std::to_array<Activation>({
    {"gelu", Opcode::Gelu},
    {"gelu_new", Opcode::Gelu},
    {"gelu_fast", Opcode::Gelu},
    {"gelu_python", Opcode::Gelu},
    {"gelu_accurate", Opcode::Gelu},
    {"gelu_pytorch_tanh", Opcode::Gelu},
    {"quick_gelu", Opcode::Silu},  // x * sigmoid(1.702 x)
    {"silu", Opcode::Silu},
    {"swish", Opcode::Silu},
    {"relu", Opcode::Relu},
    {"relu6", Opcode::Relu6},
    {"leaky_relu", Opcode::LeakyRelu},
    {"mish", Opcode::Mish},
    {"sigmoid", Opcode::Sigmoid},
    {"tanh", Opcode::Tanh},
});

/// JSON has one kind of number, so some programs write 12 as 12.0.
int64_t whole_number(const YamlNode& node, int64_t min, int64_t max) {
  std::string_view text = node.text();
  if (text.ends_with(".0")) {
    text.remove_suffix(2);
  }
  return parse_integer(text, node.place() + ": " + node.key(), min, max);
}

/// Looks a key up, preferring an exact match, since two JSON keys may differ only in case.
const YamlNode* entry(const YamlNode& map, std::string_view key) {
  const auto exact = std::ranges::find(map.entries(), key, &YamlNode::key);
  return exact != map.entries().end() ? &*exact : map.find(key);
}

const YamlNode* not_null(const YamlNode& map, std::string_view key) {
  const YamlNode* node = entry(map, key);
  if (node != nullptr && node->is_null()) {
    node->fail("it is null; give a value, or remove the key to take the family's default");
  }
  return node;
}

}  // namespace

const YamlNode* ModelConfig::find(std::string_view key) const {
  return is_null(key) ? nullptr : entry(root, key);
}

bool ModelConfig::is_null(std::string_view key) const {
  const YamlNode* node = entry(root, key);
  return node != nullptr && node->is_null();
}

std::string_view ModelConfig::alias(std::string_view common, std::string_view own) const {
  return entry(root, common) != nullptr ? common : own;
}

int64_t ModelConfig::size(std::string_view key, int64_t otherwise) const {
  const YamlNode* node = not_null(root, key);
  return node == nullptr ? otherwise : whole_number(*node, 1, kMaxSize);
}

int64_t ModelConfig::optional_size(std::string_view key, int64_t otherwise) const {
  return is_null(key) ? otherwise : size(key, otherwise);
}

int64_t ModelConfig::count(std::string_view key, int64_t otherwise) const {
  const YamlNode* node = find(key);
  return node == nullptr ? otherwise : whole_number(*node, 0, kMaxSize);
}

size_t ModelConfig::depth(std::string_view key, int64_t otherwise) const {
  const YamlNode* node = not_null(root, key);
  return static_cast<size_t>(node == nullptr ? otherwise : whole_number(*node, 1, kMaxDepth));
}

Shape ModelConfig::extent(std::string_view key, int64_t otherwise) const {
  const YamlNode* node = find(key);
  if (node == nullptr || !node->is_list()) {
    const int64_t side = size(key, otherwise);
    return {side, side};
  }
  if (node->items().size() != 2) {
    node->fail("give one number, or [height, width]");
  }
  return {whole_number(node->items()[0], 1, kMaxSize), whole_number(node->items()[1], 1, kMaxSize)};
}

bool ModelConfig::flag(std::string_view key, bool otherwise) const {
  const YamlNode* node = find(key);
  return node == nullptr ? otherwise && !is_null(key) : node->boolean();
}

Opcode ModelConfig::activation(std::string_view key, Opcode otherwise) const {
  const YamlNode* node = find(key);
  std::array<std::string_view, kActivations.size()> names;
  std::ranges::transform(kActivations, names.begin(), &Activation::name);
  return node == nullptr ? otherwise : kActivations[node->choice(names)].opcode;
}

}  // namespace tpusim::huggingface
