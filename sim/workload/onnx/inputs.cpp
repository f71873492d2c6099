#include <algorithm>
#include <set>

#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/onnx/passes.h"

namespace tpusim::onnx {
namespace {

enum class Role : uint8_t { Batch, Sequence, Image, Other };

Role role_of(const Input& input, const std::vector<Dimension>& shape, size_t axis, bool is_first) {
  const std::string name = lower_case(shape[axis].name);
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

const std::vector<Dimension>& shape_of(const Input& input) {
  if (!input.shape) {
    refuse("input {} is not a tensor of known rank; export the model with example inputs",
           quote(input.name));
  }
  return *input.shape;
}

std::map<std::string, Role> find_symbols(const std::vector<Input>& inputs) {
  std::map<std::string, Role> symbols;
  for (const Input& input : inputs) {
    const auto& shape = shape_of(input);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].name.empty()) {
        symbols.emplace(shape[axis].name, role_of(input, shape, axis, &input == inputs.data()));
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

BoundInputs bind_inputs(const std::vector<Input>& inputs, const WorkloadOptions& options) {
  require(!options.phase,
          "--phase applies to nothing: an ONNX file holds the one phase that was exported");
  const auto symbols = find_symbols(inputs);
  const auto sizes = size_symbols(symbols, options);
  BoundInputs bound;
  std::optional<int64_t> batch;
  for (const Input& input : inputs) {
    Shape shape;
    for (const Dimension& dim : shape_of(input)) {
      shape.push_back(dim.name.empty() ? dim.size : sizes.at(dim.name));
      if (!batch && !dim.name.empty() && symbols.at(dim.name) == Role::Batch) {
        batch = shape.back();
      }
    }
    // A later input may be empty, as is a KV cache before the first token.
    require(!bound.tensors.empty() || element_count(shape) > 0,
            "input {} is {}; every size must be at least 1", quote(input.name),
            format_shape(shape));
    bound.tensors.push_back({input.name, shape, data_type(input.type), TensorKind::Input});
  }
  const bool has_rows = !inputs.empty() && bound.tensors[0].shape.size() > 1;
  bound.batch = batch.value_or(has_rows ? bound.tensors[0].shape[0] : 1);
  return bound;
}

}  // namespace tpusim::onnx
