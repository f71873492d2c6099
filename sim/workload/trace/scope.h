// What the names in a trace mean at one point in it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sim/graph/builder.h"
#include "sim/support/error.h"
#include "sim/support/yaml.h"
#include "sim/workload/common/options.h"
#include "sim/workload/common/transformer.h"

namespace tpusim::trace {

/// What all the scopes of one trace share.
struct Trace {
  std::string file;
  GraphBuilder builder;
  /// Of the tensors that are declared without one.
  DataType type = DataType::BFloat16;
  /// By full name. A name that was given twice is ambiguous, and has no value.
  std::map<std::string, std::optional<TensorId>> tensors;
  /// The top-level variables that an expression has used.
  std::set<std::string, std::less<>> variables_read;
  SharedTensors shared;

  /// Runs `work`, and puts the node's place before any error that has none yet.
  template <typename Work>
  auto at(const YamlNode& node, const Work& work) const {
    try {
      return work();
    } catch (const InputError& error) {
      if (std::string_view(error.what()).starts_with(file + ":")) {
        throw;
      }
      node.fail(error.what());
    } catch (const std::overflow_error& error) {
      node.fail(too_large(error));
    }
  }
};

/// The top level, a block, or one repeat of a layer. A name that it lacks is sought in its parent.
struct Scope {
  Trace* trace;
  const Scope* parent = nullptr;
  /// Goes before the names of its layers and tensors: "stage2.1/".
  std::string prefix;
  /// The latest result: the next layer's input, and what `dim` measures.
  std::optional<TensorId> current;
  std::map<std::string, int64_t, std::less<>> variables;

  [[nodiscard]] Scope child() const { return {trace, this, prefix, current, {}}; }

  [[nodiscard]] int64_t integer(const YamlNode& expression) const;
  /// A list of expressions, or one.
  [[nodiscard]] Shape integers(const YamlNode& expressions) const;
  /// A list of tensors' names, or one.
  [[nodiscard]] std::vector<TensorId> tensors(const YamlNode& names) const;

  /// Sets the variable that the node's key names.
  void define(const YamlNode& entry, int64_t value);
  void name_tensor(const std::string& name, TensorId id) const;

 private:
  [[nodiscard]] int64_t variable(std::string_view name) const;
  [[nodiscard]] TensorId tensor(const YamlNode& name) const;
};

/// The items of a list, or else the node alone.
std::span<const YamlNode> one_or_many(const YamlNode& node);

/// The type that the node names, or `otherwise` if there is no node.
DataType data_type(const YamlNode* node, DataType otherwise);

/// Defines the trace's `vars` in `top`. Refuses an option that has no variable.
void define_top_variables(std::span<const YamlNode> vars, std::span<const ShapeOption> options,
                          Scope& top);

/// Once the trace is read, refuses an option whose variable it never used.
void check_options_were_used(const Trace& trace, std::span<const ShapeOption> options);

}  // namespace tpusim::trace
