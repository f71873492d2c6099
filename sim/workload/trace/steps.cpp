#include "sim/workload/trace/steps.h"

namespace tpusim::trace {
namespace {

constexpr auto kCommonKeys =
    std::to_array<std::string_view>({"name", "from", "input", "repeat", "if", "then", "output"});

}  // namespace

std::vector<std::string_view> joined(std::vector<std::string_view> keys, Names more) {
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

std::span<const YamlNode> section(const YamlNode& owner, std::string_view key) {
  const YamlNode* map = owner.find(key);
  return map == nullptr ? std::span<const YamlNode>() : map->entries();
}

StepParser::StepParser(const YamlNode& root) {
  for (const LayerKind& kind : layer_kinds()) {
    add(kind.name,
        {&kind, nullptr, kind.keys.empty() ? "" : kind.keys[0], joined({"type"}, kind.keys)});
  }
  add("block", {.main_key = "layers", .keys = joined({}, kBodyKeys)});
  for (const YamlNode& block : section(root, "blocks")) {
    if (find_name(block.key(), names_)) {
      block.fail("a kind of layer has this name already; choose another");
    }
    block.check_keys(joined({"args"}, kBodyKeys));
    std::vector<std::string_view> args;
    for (const YamlNode& arg : section(block, "args")) {
      if (find_name(arg.key(), kCommonKeys) || arg.key() == "with") {
        arg.fail("layers have a key of this name already; choose another");
      }
      args.push_back(arg.key());
    }
    add(block.key(), {nullptr, &block, args.empty() ? "" : args[0], args});
  }
}

void StepParser::add(std::string_view name, Callee callee) {
  callee.keys = joined(std::move(callee.keys), kCommonKeys);
  names_.push_back(name);
  callees_.push_back(std::move(callee));
}

Step StepParser::parse(const YamlNode& node, bool is_bare) const {
  const std::string& kind = is_bare ? node.text() : node.key();
  const std::optional<size_t> index = find_name(kind, names_);
  if (!index) {
    throw InputError(node.place(), unknown_name("kind of layer", kind, names_, names_.size()));
  }
  const Callee& callee = callees_[*index];
  const bool has_keys = !is_bare && !node.is_null();
  if (has_keys && (node.is_map() || callee.main_key.empty())) {
    node.check_keys(callee.keys);
  }
  return {names_[*index], &callee, {has_keys ? &node : nullptr, callee.main_key}};
}

}  // namespace tpusim::trace
