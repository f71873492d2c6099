// The explicit form of a trace, which lists a graph's tensors and operators. See
// docs/reference/import.md.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "models/base/enum_array.h"
#include "sim/support/yaml.h"
#include "sim/workload/common/options.h"

namespace tpusim::explicit_trace {

/// Format 2 has only added keys and types, so a trace of format 1 is read as it stands.
inline constexpr int64_t kFormat = 2;

inline constexpr EnumArray<TensorKind, std::string_view, 6> kTensorKindNames{
    {"input", "parameter", "constant", "activation", "gradient", "optimizer_state"}};
inline constexpr EnumArray<ConvolutionForm, std::string_view, 3> kConvolutionFormNames{
    {"forward", "transposed", "filter_gradient"}};

/// A key that lists one field of an operator's windows, with a value for each spatial axis.
struct WindowKey {
  std::string_view name;
  int64_t Window::*field;
};

inline constexpr auto kWindowKeys = std::to_array<WindowKey>({
    {"window", &Window::size},
    {"stride", &Window::stride},
    {"dilation", &Window::dilation},
    {"input_dilation", &Window::input_dilation},
    {"pad_before", &Window::pad_before},
    {"pad_after", &Window::pad_after},
});

/// The options that are set, as on a command line: "--batch 8".
std::vector<std::string> shape_flags(const WorkloadOptions& options);

/// Writes the graph as an explicit trace. `options` are the options with which the graph was
/// loaded.
std::string format(const Graph& graph, const WorkloadOptions& options = {});

bool recognises(const YamlNode& root);

/// Throws InputError if the graph is not valid for the compiler, or if `options` would change its
/// shapes.
Graph read(const YamlNode& root, const std::string& file, const WorkloadOptions& options);

}  // namespace tpusim::explicit_trace
