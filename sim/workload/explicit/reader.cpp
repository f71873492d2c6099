#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "models/base/integer.h"
#include "sim/config/slices.h"
#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/yaml.h"
#include "sim/workload/explicit/format.h"

namespace tpusim::explicit_trace {
namespace {

/// Bounds a window's fields, so that the compiler can multiply them without overflow.
constexpr int64_t kMaxWindowField = int64_t{1} << 30;
constexpr int64_t kMaxAxis = 63;

/// The node's text, with each `\xNN` turned into its byte.
std::string unescaped(const YamlNode& node) {
  std::string text;
  for (std::string_view rest = node.text(); !rest.empty();) {
    uint8_t byte = 0;
    const bool is_escape =
        rest.size() >= 4 && rest.starts_with("\\x") &&
        std::from_chars(&rest[2], rest.begin() + 4, byte, 16).ptr == rest.begin() + 4;
    text += is_escape ? static_cast<char>(byte) : rest[0];
    rest.remove_prefix(is_escape ? 4 : 1);
  }
  return text;
}

std::span<const YamlNode> optional_list(const YamlNode& owner, std::string_view key) {
  const YamlNode* list = owner.find(key);
  return list == nullptr ? std::span<const YamlNode>() : list->items();
}

bool is_true(const YamlNode& owner, std::string_view key) {
  const YamlNode* node = owner.find(key);
  return node != nullptr && node->boolean();
}

int64_t integer_or(const YamlNode& owner, std::string_view key, int64_t least) {
  const YamlNode* node = owner.find(key);
  return node == nullptr ? least : node->integer(least);
}

template <typename Enum, size_t Size>
Enum choice_or(const YamlNode* node, const EnumArray<Enum, std::string_view, Size>& names,
               Enum absent) {
  return node == nullptr ? absent : static_cast<Enum>(node->choice(names.values));
}

std::vector<Window> read_windows(const YamlNode& node) {
  std::vector<Window> windows(node.at("window").items().size());
  for (const WindowKey& key : kWindowKeys) {
    const YamlNode* list = node.find(key.name);
    if (list == nullptr) {
      continue;
    }
    if (list->items().size() != windows.size()) {
      list->fail(fmt::format("give {} value(s), one for each of the window's", windows.size()));
    }
    for (size_t axis = 0; axis < windows.size(); ++axis) {
      windows[axis].*key.field = list->items()[axis].integer(-kMaxWindowField, kMaxWindowField);
    }
  }
  return windows;
}

Mesh read_mesh(const YamlNode& node) { return parse_mesh(node.text(), node.place(), kMaxDevices); }

Layout read_layout(const YamlNode& node, const Shape& shape) {
  Shape order;
  for (const YamlNode& dim : node.at("order").items()) {
    order.push_back(dim.integer(0, kMaxAxis));
  }
  const std::span<const YamlNode> tile = node.at("tile").items();
  if (order.size() != shape.size() || tile.size() != 2) {
    node.fail("'order' lists every axis from major to minor, and 'tile' is [sublanes, lanes]");
  }
  return {located([&] { return node.place(); }, [&] { return resolve_axes(order, shape); }),
          tile[0].integer(1, kMaxWindowField), tile[1].integer(1, kMaxWindowField)};
}

Opcode read_opcode(const YamlNode& node) {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    std::ranges::transform(workload_opcodes(), std::back_inserter(all), &OpcodeInfo::name);
    return all;
  }();
  return workload_opcodes()[node.choice(names)].opcode;
}

/// Reads the keys that only some kinds of operator have.
Attributes read_attributes(const YamlNode& node, Opcode opcode) {
  const OpKind kind = info(opcode).kind;
  std::vector<std::string_view> keys{"op", "name", "in", "out", "block", "phase"};
  if (kind == OpKind::Matmul || kind == OpKind::Convolution) {
    keys.insert(keys.end(), {"passes", "recomputed"});
  }
  if (kind == OpKind::Convolution || kind == OpKind::Pooling) {
    std::ranges::transform(kWindowKeys, std::back_inserter(keys), &WindowKey::name);
  } else if (kind == OpKind::Collective) {
    keys.emplace_back("among");
  } else {
    keys.emplace_back(kind == OpKind::Matmul ? "equation" : "axes");
  }
  if (kind == OpKind::Convolution) {
    keys.insert(keys.end(), {"form", "groups"});
  }
  if (kind == OpKind::Matmul) {
    keys.emplace_back("expert_rows");
  }
  node.check_keys(keys);

  if (kind == OpKind::Convolution) {
    return ConvolutionAttrs{
        choice_or(node.find("form"), kConvolutionFormNames, ConvolutionForm::Forward),
        read_windows(node), integer_or(node, "groups", 1)};
  }
  if (kind == OpKind::Collective) {
    return CollectiveAttrs{read_mesh(node.at("among"))};
  }
  if (kind == OpKind::Pooling) {
    return PoolingAttrs{read_windows(node)};
  }
  const auto place = [&] { return node.place(); };
  if (kind == OpKind::Matmul) {
    const std::string& equation = node.at("equation").text();
    MatmulLabels labels = located(place, [&] { return parse_equation(equation); });
    for (const YamlNode& rows : optional_list(node, "expert_rows")) {
      labels.expert_rows.push_back(rows.integer(0));
    }
    return labels;
  }
  std::vector<int> axes;
  for (const YamlNode& axis : optional_list(node, "axes")) {
    axes.push_back(static_cast<int>(axis.integer(0, kMaxAxis)));
  }
  return located(place, [&] { return axis_attributes(opcode, axes); });
}

class ExplicitReader {
 public:
  Graph read(const YamlNode& root, const std::string& file) {
    const YamlNode* name = root.find("name");
    graph_.name = name == nullptr ? file_stem(file) : unescaped(*name);
    graph_.batch = integer_or(root, "batch", 1);
    graph_.tokens = integer_or(root, "tokens", 0);
    graph_.is_exported = true;
    graph_.idle_parameters = integer_or(root, "idle_parameters", 0);
    graph_.hides_batch_norm = is_true(root, "hides_batch_norm");
    graph_.has_open_types = is_true(root, "open_types");
    std::ranges::transform(optional_list(root, "warnings"), std::back_inserter(graph_.warnings),
                           unescaped);
    if (const YamlNode* mesh = root.find("mesh")) {
      graph_.mesh = read_mesh(*mesh);
      if (graph_.mesh->devices() !=
          (*graph_.mesh)[MeshAxis::Data] * (*graph_.mesh)[MeshAxis::Tensor]) {
        mesh->fail("a program that is already partitioned has only the axes dp and tp");
      }
    }
    const DataType usual = choice_or(root.find("type"), kDataTypeNames, DataType::BFloat16);
    const std::span<const YamlNode> tensors = root.at("tensors").items();
    for (const YamlNode& node : tensors) {
      add_tensor(node, usual);
    }
    for (const YamlNode& node : root.at("operators").items()) {
      add_operator(node);
    }
    if (graph_.operators.empty()) {
      root.at("operators").fail("there is nothing to run; a workload needs an operator");
    }
    if (const auto unwritten = std::ranges::find(has_value_, false);
        unwritten != has_value_.end()) {
      tensors[unwritten - has_value_.begin()].fail(
          "no operator writes this activation; remove it, or give it 'kind: input'");
    }
    return std::move(graph_);
  }

 private:
  void add_tensor(const YamlNode& node, DataType usual) {
    node.check_keys({"name", "id", "shape", "type", "kind", "output", "sparsity", "scale_block",
                     "cache", "causal_window", "causal_chunk", "frozen", "prefetched", "replaces",
                     "order", "tile", "sparse_gradient"});
    Tensor tensor{.name = unescaped(node.at("name")),
                  .type = choice_or(node.find("type"), kDataTypeNames, usual),
                  .kind = choice_or(node.find("kind"), kTensorKindNames, TensorKind::Activation),
                  .is_output = is_true(node, "output")};
    tensor.packing.scale_block = integer_or(node, "scale_block", 0);
    tensor.is_cache = is_true(node, "cache");
    for (const bool is_chunked : {false, true}) {
      if (const YamlNode* window = node.find(is_chunked ? "causal_chunk" : "causal_window")) {
        tensor.mask = {window->integer(is_chunked ? 1 : 0, kMaxWindowField), is_chunked};
      }
    }
    if (const YamlNode* sparsity = node.find("sparsity")) {
      if (tensor.kind != TensorKind::Parameter) {
        sparsity->fail("only weights can be sparse; remove it, or add 'kind: parameter'");
      }
      tensor.packing.sparsity = parse_sparsity(sparsity->text(), sparsity->place() + ": sparsity");
    }
    for (const YamlNode& size : node.at("shape").items()) {
      tensor.shape.push_back(size.integer(1));
    }
    located([&] { return node.place(); },
            [&] {
              check_shape(tensor.shape);
              bytes_ = checked_add(bytes_, element_count(tensor.shape) * kAccumulatorBytes);
            });
    tensor.is_prefetched = is_true(node, "prefetched");
    tensor.is_frozen = is_true(node, "frozen");
    tensor.has_sparse_gradient = is_true(node, "sparse_gradient");
    if (node.find("order") != nullptr || node.find("tile") != nullptr) {
      tensor.layout = read_layout(node, tensor.shape);
    }
    if (const YamlNode* old = node.find("replaces")) {
      tensor.replaces = find_tensor(*old, true);
      if (graph_.tensor(tensor.replaces).bytes() != tensor.bytes()) {
        old->fail("a tensor replaces only one with as many bytes");
      }
    }
    const std::string id = node.find("id") == nullptr ? tensor.name : unescaped(node.at("id"));
    if (!ids_.emplace(id, static_cast<TensorId>(graph_.tensors.size())).second) {
      node.fail(fmt::format("an earlier tensor is called {}; give this one an 'id' of its own",
                            quote(id)));
    }
    has_value_.push_back(tensor.kind != TensorKind::Activation);
    graph_.tensors.push_back(std::move(tensor));
  }

  /// The tensor that the node names. A tensor that is read must already have a value, and a tensor
  /// that is written must not.
  [[nodiscard]] TensorId find_tensor(const YamlNode& node, bool is_read) const {
    const std::string id = unescaped(node);
    const auto found = ids_.find(id);
    if (found == ids_.end()) {
      node.fail(fmt::format("there is no tensor {}; list it under 'tensors'", quote(id)));
    }
    if (has_value_[found->second] != is_read) {
      node.fail(quote(id) + (is_read ? " is read before it is written; put its operator first"
                                     : " has a value already; write an activation of its own"));
    }
    return found->second;
  }

  void add_operator(const YamlNode& node) {
    Operator op{.opcode = read_opcode(node.at("op"))};
    op.attributes = read_attributes(node, op.opcode);
    for (const YamlNode& input : node.at("in").items()) {
      op.inputs.push_back(find_tensor(input, true));
    }
    op.results = {find_tensor(node.at("out"), false)};
    has_value_[op.result()] = true;
    op.phase = choice_or(node.find("phase"), kPhaseNames, Phase::Forward);
    if (const auto* collective = std::get_if<CollectiveAttrs>(&op.attributes)) {
      const auto divides = [](int64_t part, int64_t whole) { return whole % part == 0; };
      if (collective->among.devices() < 2 ||
          !std::ranges::equal(collective->among.values, graph_.mesh.value_or(Mesh()).values,
                              divides)) {
        node.at("among").fail("give two or more devices, out of those of the trace's 'mesh'");
      }
    }
    if (const YamlNode* passes = node.find("passes")) {
      op.passes = passes->integer(1, 6);
      if (op.passes % 3 != 0 && op.passes != 1) {
        passes->fail("a product takes 1, 3 or 6 passes");
      }
    }
    if (const YamlNode* recomputed = node.find("recomputed")) {
      op.is_recomputed = recomputed->boolean();
    }
    if (const YamlNode* block = node.find("block")) {
      op.block = static_cast<int>(block->integer(0, kMaxWindowField));
    }
    const YamlNode* name = node.find("name");
    op.name = name == nullptr ? graph_.tensor(op.result()).name : unescaped(*name);
    located([&] { return node.place(); },
            [&] {
              check_operator(graph_, op);
              macs_ = checked_add(macs_, useful_macs(graph_, op));
            });
    graph_.operators.push_back(std::move(op));
  }

  Graph graph_;
  std::unordered_map<std::string, TensorId> ids_;
  std::vector<bool> has_value_;
  /// Running totals, kept only to detect a graph whose MACs or bytes would overflow.
  int64_t macs_ = 0;
  int64_t bytes_ = 0;
};

/// Refuses a shape option unless it repeats the value with which the trace was imported.
void check_options(const YamlNode& root, const std::string& file, int64_t batch,
                   const WorkloadOptions& options) {
  std::vector<std::string> fixed = shape_flags({.batch = batch});
  std::ranges::transform(optional_list(root, "imported_with"), std::back_inserter(fixed),
                         unescaped);
  for (const std::string& flag : shape_flags(options)) {
    require(
        std::ranges::count(fixed, flag) > 0,
        "{0}: an imported trace has fixed shapes (its batch is {1}), so {2} cannot change them; "
        "import the original again: tpusim import WORKLOAD {2} -o FILE",
        file, batch, flag);
  }
}

}  // namespace

bool recognises(const YamlNode& root) {
  return root.find("operators") != nullptr || root.find("tensors") != nullptr;
}

Graph read(const YamlNode& root, const std::string& file, const WorkloadOptions& options) {
  check_format(root, kFormat);
  root.check_keys({"format", "name", "description", "batch", "tokens", "type", "imported_with",
                   "warnings", "hides_batch_norm", "open_types", "idle_parameters", "mesh",
                   "tensors", "operators"});
  Graph graph = ExplicitReader().read(root, file);
  check_options(root, file, graph.batch, options);
  return graph;
}

}  // namespace tpusim::explicit_trace
