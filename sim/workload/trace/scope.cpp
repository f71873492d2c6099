#include "sim/workload/trace/scope.h"

#include "sim/graph/shapes.h"
#include "sim/workload/common/expression.h"

namespace tpusim::trace {

std::span<const YamlNode> one_or_many(const YamlNode& node) {
  return node.is_list() ? node.items() : std::span(&node, 1);
}

DataType data_type(const YamlNode* node, DataType otherwise) {
  return node == nullptr ? otherwise : static_cast<DataType>(node->choice(kDataTypeNames.values));
}

int64_t Scope::variable(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    if (const auto found = scope->variables.find(name); found != scope->variables.end()) {
      if (scope->parent == nullptr) {
        trace->variables_read.emplace(name);
      }
      return found->second;
    }
  }
  std::vector<std::string_view> known;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    for (const auto& entry : scope->variables) {
      known.push_back(entry.first);
    }
  }
  throw InputError(unknown_name("variable", name, known));
}

int64_t Scope::integer(const YamlNode& expression) const {
  const auto dim = [this](int64_t axis) {
    if (!current) {
      refuse("dim() measures a layer's input, and there is none here; give the size itself");
    }
    const Shape& shape = trace->builder.shape(*current);
    return shape[static_cast<size_t>(resolve_axis(axis, shape))];
  };
  const ExpressionNames names{[this](std::string_view name) { return variable(name); }, dim};
  return trace->at(expression, [&] { return evaluate(expression.text(), names); });
}

Shape Scope::integers(const YamlNode& expressions) const {
  Shape values;
  for (const YamlNode& expression : one_or_many(expressions)) {
    values.push_back(integer(expression));
  }
  return values;
}

TensorId Scope::tensor(const YamlNode& name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    const auto found = trace->tensors.find(scope->prefix + name.text());
    if (found == trace->tensors.end()) {
      continue;
    }
    if (const std::optional<TensorId> id = found->second) {
      return *id;
    }
    name.fail(fmt::format("more than one tensor is named {}; rename one", quote(name.text())));
  }
  std::vector<std::string_view> known;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    for (const auto& entry : trace->tensors) {
      if (entry.first.starts_with(scope->prefix)) {
        known.push_back(std::string_view(entry.first).substr(scope->prefix.size()));
      }
    }
  }
  const auto nearest = nearest_name(name.text(), known);
  name.fail(fmt::format("unknown tensor {}; {}", quote(name.text()),
                        nearest ? fmt::format("did you mean {}?", quote(*nearest))
                                : "name an input or an earlier layer"));
}

std::vector<TensorId> Scope::tensors(const YamlNode& names) const {
  std::vector<TensorId> ids;
  for (const YamlNode& name : one_or_many(names)) {
    ids.push_back(tensor(name));
  }
  return ids;
}

void Scope::define(const YamlNode& entry, int64_t value) {
  if (!is_variable_name(entry.key())) {
    entry.fail("a variable's name has letters, digits and '_', and starts with no digit");
  }
  if (entry.key() == "batch" || !variables.emplace(entry.key(), value).second) {
    entry.fail("this variable is already defined here; choose another name");
  }
}

void Scope::name_tensor(const std::string& name, TensorId id) const {
  const auto [entry, is_new] = trace->tensors.emplace(prefix + name, id);
  if (!is_new) {
    entry->second.reset();
  }
}

}  // namespace tpusim::trace
