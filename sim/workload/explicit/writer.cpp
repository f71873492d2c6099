#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "sim/support/terminal/printable.h"
#include "sim/support/yaml.h"
#include "sim/workload/explicit/format.h"

namespace tpusim::explicit_trace {
namespace {

/// Sequences that must be escaped: the backslash, and the no-break spaces and byte-order mark that
/// reading a text file would replace.
constexpr auto kEscaped =
    std::to_array<std::string_view>({"\\", "\xC2\xA0", "\xE2\x80\xAF", "\xEF\xBB\xBF"});

/// YAML's escapes stand for characters, so they cannot spell a byte that is not valid UTF-8. The
/// trace therefore has its own escape, `\xNN`, which YAML leaves alone inside single quotes.
std::string scalar(std::string_view text) {
  std::string spelt;
  while (!text.empty()) {
    const auto* escaped =
        std::ranges::find_if(kEscaped, [&](std::string_view f) { return text.starts_with(f); });
    const bool needs_escape = escaped != kEscaped.end();
    const std::string_view part = text.substr(0, needs_escape ? escaped->size() : 1);
    for (const char c : part) {
      spelt += needs_escape ? fmt::format("\\x{:02x}", static_cast<uint8_t>(c)) : std::string(1, c);
    }
    text.remove_prefix(part.size());
  }
  spelt = printable(spelt);
  return yaml_scalar(spelt) == spelt ? spelt
                                     : fmt::format("'{}'", fmt::join(split(spelt, '\''), "''"));
}

template <typename Values>
std::string list(const Values& values) {
  return fmt::format("[{}]", fmt::join(values, ", "));
}

std::string text_list(std::vector<std::string> texts) {
  std::ranges::transform(texts, texts.begin(), scalar);
  return list(texts);
}

/// A YAML map written on one line.
class Line {
 public:
  void add(std::string_view key, std::string_view value, bool is_needed = true) {
    if (is_needed) {
      entries_.push_back(fmt::format("{}: {}", key, value));
    }
  }
  [[nodiscard]] std::string text() const {
    return fmt::format("  - {{{}}}\n", fmt::join(entries_, ", "));
  }

 private:
  std::vector<std::string> entries_;
};

/// The unique id by which operators refer to each tensor: its name, followed by a number if an
/// earlier tensor has the same name.
std::vector<std::string> tensor_ids(const Graph& graph) {
  std::set<std::string> taken;
  for (const Tensor& tensor : graph.tensors) {
    taken.insert(tensor.name);
  }
  std::map<std::string, int> uses;
  std::vector<std::string> ids;
  for (const Tensor& tensor : graph.tensors) {
    std::string id = tensor.name;
    if (int& count = uses[tensor.name]; ++count > 1) {
      while (!taken.insert(id = fmt::format("{} ({})", tensor.name, count)).second) {
        ++count;
      }
    }
    ids.push_back(std::move(id));
  }
  return ids;
}

DataType commonest_type(const Graph& graph) {
  PerDataType<int64_t> counts{};
  for (const Tensor& tensor : graph.tensors) {
    ++counts[tensor.type];
  }
  return static_cast<DataType>(std::ranges::max_element(counts.values) - counts.values.begin());
}

std::string tensor_line(const Tensor& tensor, const std::string& id,
                        const std::vector<std::string>& ids, DataType usual) {
  Line line;
  line.add("name", scalar(tensor.name));
  line.add("id", scalar(id), id != tensor.name);
  line.add("shape", list(tensor.shape));
  line.add("type", kDataTypeNames[tensor.type], tensor.type != usual);
  line.add("kind", kTensorKindNames[tensor.kind], tensor.kind != TensorKind::Activation);
  line.add("sparsity", "'" + format_sparsity(tensor.packing.sparsity) + "'",
           tensor.packing.sparsity.is_sparse());
  line.add("scale_block", std::to_string(tensor.packing.scale_block),
           tensor.packing.scale_block > 0);
  line.add("cache", "true", tensor.is_cache);
  if (tensor.mask) {
    line.add(tensor.mask->is_chunked ? "causal_chunk" : "causal_window",
             std::to_string(tensor.mask->window));
  }
  line.add("prefetched", "true", tensor.is_prefetched);
  line.add("frozen", "true", tensor.is_frozen);
  line.add("sparse_gradient", "true", tensor.has_sparse_gradient);
  if (tensor.replaces >= 0) {
    line.add("replaces", scalar(ids[tensor.replaces]));
  }
  if (tensor.layout) {
    line.add("order", list(tensor.layout->order));
    line.add("tile", list(Shape{tensor.layout->sublanes, tensor.layout->lanes}));
  }
  line.add("output", "true", tensor.is_output);
  return line.text();
}

void add_windows(Line& line, std::span<const Window> windows) {
  for (const WindowKey& key : kWindowKeys) {
    Shape values;
    bool is_needed = false;
    for (const Window& window : windows) {
      values.push_back(window.*key.field);
      is_needed |= key.field == &Window::size || values.back() != Window().*key.field;
    }
    line.add(key.name, list(values), is_needed);
  }
}

std::string operator_line(const Graph& graph, const Operator& op,
                          const std::vector<std::string>& ids) {
  std::vector<std::string> inputs;
  inputs.reserve(op.inputs.size());
  for (const TensorId id : op.inputs) {
    inputs.push_back(ids[static_cast<size_t>(id)]);
  }
  Line line;
  line.add("op", info(op.opcode).name);
  line.add("name", scalar(op.name), op.name != graph.tensor(op.result()).name);
  line.add("in", text_list(inputs));
  line.add("out", scalar(ids[static_cast<size_t>(op.result())]));
  if (const auto* labels = std::get_if<MatmulLabels>(&op.attributes)) {
    line.add("equation", fmt::format("'{},{}->{}'", labels->lhs, labels->rhs, labels->out));
    line.add("expert_rows", list(labels->expert_rows), !labels->expert_rows.empty());
  }
  const ConvolutionAttrs conv =
      op.kind() == OpKind::Convolution ? op.as<ConvolutionAttrs>() : ConvolutionAttrs();
  line.add("form", kConvolutionFormNames[conv.form], conv.form != ConvolutionForm::Forward);
  add_windows(line, op.windows());
  line.add("groups", std::to_string(conv.groups), conv.groups != 1);
  line.add("axes", list(op.axes()), !op.axes().empty());
  if (const auto* collective = std::get_if<CollectiveAttrs>(&op.attributes)) {
    line.add("among", "'" + format_mesh(collective->among) + "'");
  }
  line.add("phase", kPhaseNames[op.phase], op.phase != Phase::Forward);
  line.add("block", std::to_string(op.block), op.block >= 0);
  line.add("passes", std::to_string(op.passes), op.passes > 1);
  line.add("recomputed", "true", op.is_recomputed && op.runs_on_arrays());
  return line.text();
}

}  // namespace

std::vector<std::string> shape_flags(const WorkloadOptions& options) {
  std::vector<std::string> flags;
  if (options.batch) {
    flags.push_back(fmt::format("--batch {}", *options.batch));
  }
  for (const auto& [flag, variable, value] : given_shape_options(options)) {
    const std::string text =
        flag == "--phase" ? (value != 0 ? "decode" : "prefill") : std::to_string(value);
    flags.push_back(fmt::format("{} {}{}", flag, flag == "--dim" ? variable + "=" : "", text));
  }
  return flags;
}

std::string format(const Graph& graph, const WorkloadOptions& options) {
  const DataType usual = commonest_type(graph);
  std::string text = fmt::format("format: {}\nname: {}\nbatch: {}\ntype: {}\n", kFormat,
                                 scalar(graph.name), graph.batch, kDataTypeNames[usual]);
  if (graph.tokens != 0) {
    text += fmt::format("tokens: {}\n", graph.tokens);
  }
  if (graph.idle_parameters != 0) {
    text += fmt::format("idle_parameters: {}\n", graph.idle_parameters);
  }
  if (graph.mesh) {
    text += fmt::format("mesh: '{}'\n", format_mesh(*graph.mesh));
  }
  if (graph.has_open_types) {
    text += "open_types: true\n";
  }
  if (graph.hides_batch_norm) {
    text += "hides_batch_norm: true\n";
  }
  for (const auto& [key, texts] :
       {std::pair{"imported_with", shape_flags(options)}, {"warnings", graph.warnings}}) {
    if (!texts.empty()) {
      text += fmt::format("{}: {}\n", key, text_list(texts));
    }
  }
  const std::vector<std::string> ids = tensor_ids(graph);
  text += "tensors:\n";
  for (size_t index = 0; index < ids.size(); ++index) {
    text += tensor_line(graph.tensors[index], ids[index], ids, usual);
  }
  text += "operators:\n";
  for (const Operator& op : graph.operators) {
    text += operator_line(graph, op, ids);
  }
  return text;
}

}  // namespace tpusim::explicit_trace
