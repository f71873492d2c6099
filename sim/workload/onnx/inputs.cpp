#include <algorithm>
#include <array>
#include <set>

#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/common/expression.h"
#include "sim/workload/onnx/passes.h"

namespace tpusim::onnx {
namespace {

enum class Role : uint8_t { Batch, Sequence, Image, Other };

const std::vector<Dimension>& shape_of(const Input& input) {
  if (!input.shape) {
    refuse("input {} is not a tensor of known rank; export the model with example inputs",
           quote(input.name));
  }
  return *input.shape;
}

/// Evaluates a symbolic dimension, which exporters write in SymPy's syntax. `floor` is dropped,
/// since the division must be exact anyway.
int64_t evaluate_dimension(std::string text, std::function<int64_t(std::string_view)> variable) {
  constexpr std::string_view kFloor = "floor(";
  for (size_t at = text.find(kFloor); at != std::string::npos; at = text.find(kFloor)) {
    text.erase(at, kFloor.size() - 1);
  }
  return evaluate(text,
                  {std::move(variable), [](int64_t) -> int64_t { refuse("there is no dim"); }});
}

/// Whether the first input has time on its first axis and examples on its second. Recurrent layers
/// default to that layout, so it is assumed if the input reaches such a layer with its axes
/// unmoved.
bool is_time_first(const Body& main) {
  constexpr auto kKeepAxes = std::to_array<std::string_view>(
      {"Gather", "MatMul", "Add", "Sub", "Mul", "Div", "Cast", "Identity", "Dropout", "Relu",
       "Tanh", "LayerNormalization", "QuantizeLinear", "DequantizeLinear"});
  std::set<std::string> unmoved{main.inputs.empty() ? "" : main.inputs[0].name};
  for (const Node* node : live_nodes(main)) {
    const size_t data = node->type == "Gather" ? 1 : 0;
    if (node->inputs.size() <= data || !unmoved.contains(node->inputs[data])) {
      continue;
    }
    if (node->type.ends_with("LSTM") || node->type == "GRU" || node->type == "RNN") {
      const auto layout = node->attributes.find("layout");
      return layout == node->attributes.end() || layout->second.numbers != Values{1};
    }
    if (find_name(node->type, kKeepAxes)) {
      unmoved.insert(node->outputs[0]);
    }
  }
  return false;
}

/// The variables in a dimension such as "2*seq". Returns nothing for a plain name, even one with
/// hyphens.
std::optional<std::vector<std::string>> variables_of(const std::string& name) {
  // The probe value has many small divisors, so that the evaluation can fail only on syntax.
  constexpr int64_t kProbe = 720'720 * 64;
  std::vector<std::string> variables;
  try {
    evaluate_dimension(name, [&](std::string_view variable) {
      variables.emplace_back(variable);
      return variables.size() > 2 ? 1 : kProbe / std::ssize(variables);
    });
  } catch (const std::runtime_error&) {
    return {};
  }
  const bool has_arithmetic = name.find_first_of("+*/%( ") != std::string::npos ||
                              (name.find('-') != std::string::npos && variables.size() == 1);
  return has_arithmetic ? std::optional(variables) : std::nullopt;
}

struct InputAxis {
  const Input& input;
  size_t axis;
  bool is_first;
  bool is_time_first;
};

Role role_of(const std::string& symbol, const InputAxis& place) {
  const auto& [input, axis, is_first, time_first] = place;
  const std::vector<Dimension>& shape = shape_of(input);
  const std::string name = lower_case(symbol);
  const auto mentions = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (mentions("batch")) {
    return Role::Batch;
  }
  if (mentions("past") || mentions("total")) {
    return Role::Other;
  }
  if (mentions("seq") || mentions("time") || mentions("token") || mentions("length")) {
    return Role::Sequence;
  }
  if (mentions("height") || mentions("width")) {
    return Role::Image;
  }
  if (time_first && axis < 2 && (is_first || axis == 1)) {
    return axis == 0 ? Role::Sequence : Role::Batch;
  }
  if (axis == 0) {
    return is_first || name == input.name + ".0" ? Role::Batch : Role::Other;
  }
  if (data_type(input.type) == DataType::Int32) {
    return shape.size() == 2 ? Role::Sequence : Role::Other;
  }
  const bool is_image = is_first && shape.size() == 4 && axis >= 2 && !shape[2].name.empty() &&
                        !shape[3].name.empty();
  return is_image ? Role::Image : Role::Other;
}

struct Symbols {
  std::map<std::string, Role> roles;
  /// The dimensions that are expressions of other symbols, and that the user has not set.
  std::set<std::string> derived;
};

Symbols find_symbols(const std::vector<Input>& inputs, bool time_first,
                     const WorkloadOptions& options) {
  Symbols symbols;
  for (const Input& input : inputs) {
    const auto& shape = shape_of(input);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& name = shape[axis].name;
      const auto variables = options.dims.contains(name) ? std::nullopt : variables_of(name);
      if (variables) {
        symbols.derived.insert(name);
      }
      for (const std::string& symbol :
           variables.value_or(std::vector(name.empty() ? 0 : 1, name))) {
        symbols.roles.emplace(symbol,
                              role_of(symbol, {input, axis, &input == inputs.data(), time_first}));
      }
    }
  }
  return symbols;
}

std::map<std::string, int64_t> size_symbols(const std::map<std::string, Role>& symbols,
                                            const WorkloadOptions& options) {
  std::map<std::string, int64_t> sizes = options.dims;
  std::vector<std::string_view> names;
  std::vector<std::string> unset;
  std::set<Role> served;
  for (const auto& [name, role] : symbols) {
    names.push_back(name);
    const std::map<Role, std::optional<int64_t>> by_role{{Role::Batch, options.batch.value_or(1)},
                                                         {Role::Sequence, options.seq},
                                                         {Role::Image, options.image_size},
                                                         {Role::Other, {}}};
    if (sizes.contains(name)) {
      require(role != Role::Batch || options.batch.value_or(sizes[name]) == sizes[name],
              "--batch and --dim disagree on {}; give one of them", quote(name));
    } else if (const auto size = by_role.at(role)) {
      sizes[name] = *size;
      served.insert(role);
    } else {
      unset.push_back(fmt::format("--dim {}=N", name));
    }
  }
  for (const auto& [name, size] : options.dims) {
    require(!names.empty(), "--dim {} applies to nothing: the inputs have no symbolic dimension",
            name);
    require(symbols.contains(name), "--dim: {}", unknown_name("dimension", name, names));
  }
  constexpr std::string_view kAdvice =
      "export the model with that axis dynamic, or name the axis with --dim";
  require(!options.seq || served.contains(Role::Sequence),
          "--seq applies to nothing: no input has a symbolic length; {}", kAdvice);
  require(!options.image_size || served.contains(Role::Image),
          "--image-size applies to nothing: no input has a symbolic height or width; {}", kAdvice);
  require(unset.empty(), "some dimensions are symbolic and have no size; give {}",
          fmt::join(unset, " "));
  return sizes;
}

}  // namespace

BoundInputs bind_inputs(const Body& main, const WorkloadOptions& options) {
  require(!options.phase,
          "--phase applies to nothing: an ONNX file holds the one phase that was exported");
  const bool time_first = is_time_first(main);
  const auto [roles, derived] = find_symbols(main.inputs, time_first, options);
  auto sizes = size_symbols(roles, options);
  for (const std::string& name : derived) {
    try {
      sizes[name] = evaluate_dimension(
          name, [&](std::string_view symbol) { return sizes.at(std::string(symbol)); });
    } catch (const InputError& error) {
      refuse("cannot work out the dimension {0}: {1}; give --dim {0}=N", quote(name), error.what());
    }
  }
  BoundInputs bound;
  for (const Input& input : main.inputs) {
    Shape shape;
    for (const Dimension& dim : shape_of(input)) {
      shape.push_back(dim.name.empty() ? dim.size : sizes.at(dim.name));
      // A later input may be empty, as is a KV cache before the first token.
      require(!bound.tensors.empty() || dim.name.empty() || shape.back() > 0,
              "input {} has {} at {}; it must be at least 1", quote(input.name), quote(dim.name),
              shape.back());
      if (!bound.batch_axis && roles.contains(dim.name) && roles.at(dim.name) == Role::Batch) {
        bound.batch_axis = static_cast<int>(shape.size() - 1);
        bound.batch = shape.back();
      }
    }
    bound.tensors.push_back({input.name, shape, data_type(input.type), TensorKind::Input});
  }
  if (!bound.batch_axis && !bound.tensors.empty() && bound.tensors[0].shape.size() > 1) {
    bound.batch_axis = time_first ? std::optional(1) : std::nullopt;
    bound.batch = std::max<int64_t>(1, bound.tensors[0].shape[time_first ? 1 : 0]);
  }
  return bound;
}

}  // namespace tpusim::onnx
