// Scopes, which resolve the names of a trace's variables and tensors.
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

/// The state that all scopes of one trace share.
struct Trace {
  std::string file;
  GraphBuilder builder;
  /// The type of tensors that are declared without one.
  DataType type = DataType::BFloat16;
  /// The tensors by their full names. A name that was given twice is ambiguous, and maps to
  /// nothing.
  std::map<std::string, std::optional<TensorId>> tensors;
  /// The top-level variables that an expression has used.
  std::set<std::string, std::less<>> variables_read;
  SharedTensors shared;

  /// Runs `work`, and prefixes the node's location to any error that does not have a location yet.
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

/// The top level, a block, or one repeat of a layer. A name that a scope lacks is looked up in its
/// parent.
struct Scope {
  Trace* trace;
  const Scope* parent = nullptr;
  /// The prefix of the names of the scope's layers and tensors, such as "stage2.1/".
  std::string prefix;
  /// The latest result, which is the next layer's input and the tensor that `dim` measures.
  std::optional<TensorId> current;
  std::map<std::string, int64_t, std::less<>> variables;

  [[nodiscard]] Scope child() const { return {trace, this, prefix, current, {}}; }

  [[nodiscard]] int64_t integer(const YamlNode& expression) const;
  /// Evaluates a list of expressions, or a single expression.
  [[nodiscard]] Shape integers(const YamlNode& expressions) const;
  /// Looks up a list of tensor names, or a single name.
  [[nodiscard]] std::vector<TensorId> tensors(const YamlNode& names) const;

  /// Sets the variable that the node's key names.
  void define(const YamlNode& entry, int64_t value);
  void name_tensor(const std::string& name, TensorId id) const;

 private:
  [[nodiscard]] int64_t variable(std::string_view name) const;
  [[nodiscard]] TensorId tensor(const YamlNode& name) const;
};

/// The items of a list, or the node itself if it is not a list.
std::span<const YamlNode> one_or_many(const YamlNode& node);

/// The type that the node names, or `otherwise` if there is no node.
DataType data_type(const YamlNode* node, DataType otherwise);

/// Defines the trace's `vars` in `top`. Refuses an option for which the trace has no variable.
void define_top_variables(std::span<const YamlNode> vars, std::span<const ShapeOption> options,
                          Scope& top);

/// Refuses an option whose variable the trace never used. Call it after reading the whole trace.
void check_options_were_used(const Trace& trace, std::span<const ShapeOption> options);

}  // namespace tpusim::trace
