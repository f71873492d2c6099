#include "sim/compiler/training/fine_tuning.h"

#include <fnmatch.h>
#include <algorithm>
#include <set>
#include <utility>
#include "sim/graph/editor.h"
#include "sim/graph/recognition/attention_sites.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {

namespace {

/// A pattern also matches every name below it in the hierarchy, so `head` matches `head/weights`.
bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), FNM_LEADING_DIR) == 0;
}

void thaw(Graph& graph, const std::string& pattern) {
  bool found = false;
  std::vector<std::string_view> layers;
  for (const Operator& op : graph.operators) {
    for (const TensorId id : op.inputs) {
      if (Tensor& tensor = graph.tensor(id); tensor.kind == TensorKind::Parameter) {
        layers.push_back(op.name);
        if (matches(pattern, op.name) || matches(pattern, tensor.name)) {
          require(is_floating(tensor.type) && element_bits(tensor.type) >= 16,
                  "--trainable: {} is {}, which cannot be trained; use --lora RANK instead",
                  quote(tensor.name), kDataTypeNames[tensor.type]);
          tensor.is_frozen = false;
          found = true;
        }
      }
    }
  }
  require(!layers.empty(), "--trainable: the workload has no parameters; leave it out");
  require(found,
          "--trainable: {} matches no layer with parameters; give a name such as {} or {}, with * "
          "for any text",
          quote(pattern), quote(layers[layers.size() / 2]), quote(layers.back()));
}

bool is_projection(const Graph& graph, const Operator& op) {
  return op.kind() == OpKind::Matmul && graph.tensor(op.inputs[1]).kind == TensorKind::Parameter &&
         graph.tensor(op.inputs[1]).shape.size() == 2;
}

/// Finds attention's projections: the nearest matmuls with weights before the queries, keys and
/// values of each attention site, and after the site's result.
std::set<size_t> find_projections(const Graph& graph) {
  const Users users(graph);
  std::set<size_t> found;
  std::set<size_t> seen;
  std::vector<std::pair<size_t, bool>> waiting;
  const auto follow = [&](TensorId id, bool onward) {
    const std::optional<size_t> producer = users.producer(id);
    if (onward ? users.of(id).size() == 1 : producer.has_value()) {
      waiting.emplace_back(onward ? users.of(id)[0] : producer.value_or(0), onward);
    }
  };
  for (const AttentionSite& site : find_attention(graph)) {
    for (const TensorId id : {site.queries, site.keys, site.values}) {
      follow(id, false);
    }
    follow(graph.operators[site.ops.back()].result(), true);
  }
  while (!waiting.empty()) {
    const auto [index, onward] = waiting.back();
    waiting.pop_back();
    const Operator& op = graph.operators[index];
    if (is_projection(graph, op)) {
      found.insert(index);
    } else if (!op.runs_on_arrays() && seen.insert(index).second) {
      for (const TensorId id : onward ? op.results : op.inputs) {
        follow(id, onward);
      }
    }
  }
  return found;
}

/// Adds a LoRA adapter to a projection: x W becomes x W + (x A) B.
void add_adapter(Graph& graph, Operator op, int64_t rank) {
  constexpr char kRank = '_';
  GraphEditor editor(graph, Phase::Forward);
  const MatmulLabels labels = op.as<MatmulLabels>();
  const size_t own = labels.out.find(labels.rhs[1]) != std::string::npos ? 1 : 0;
  const Shape sizes = graph.tensor(op.inputs[1]).shape;
  const TensorId result = op.result();
  const Tensor whole = graph.tensor(result);
  Tensor narrow = whole;
  std::string middle = labels.out;
  const size_t place = middle.find(labels.rhs[own]);
  require(place != std::string::npos, "--lora: layer {} is not a projection", quote(op.name));
  narrow.shape[place] = rank;
  middle[place] = kRank;

  const auto product = [&](const std::string& name, TensorId x, Shape shape, MatmulLabels letters,
                           const Tensor& like) {
    const TensorId weights =
        editor.add_tensor({name + "/weights", std::move(shape), whole.type, TensorKind::Parameter});
    return editor.add({.name = name,
                       .opcode = Opcode::Matmul,
                       .attributes = std::move(letters),
                       .inputs = {x, weights},
                       .block = op.block},
                      like);
  };
  TensorId y = product(op.name + "/lora_a", op.inputs[0], {sizes[1 - own], rank},
                       {labels.lhs, {labels.rhs[1 - own], kRank}, middle}, narrow);
  y = product(op.name + "/lora_b", y, {rank, sizes[own]},
              {middle, {kRank, labels.rhs[own]}, labels.out}, whole);
  const TensorId base = editor.add(op, whole);
  graph.operators.push_back({.name = op.name + "/lora_add",
                             .opcode = Opcode::Add,
                             .attributes = ElementwiseAttrs{},
                             .inputs = {base, y},
                             .results = {result},
                             .block = op.block});
}

}  // namespace

void choose_trainables(Graph& graph, const CompileOptions& options) {
  if (options.trainable.empty() && !options.lora) {
    return;
  }
  for (Tensor& tensor : graph.tensors) {
    tensor.is_frozen = tensor.kind == TensorKind::Parameter;
  }
  for (const std::string& pattern : options.trainable) {
    thaw(graph, pattern);
  }
  if (!options.lora) {
    return;
  }
  const std::set<size_t> projections = find_projections(graph);
  require(!projections.empty(),
          "--lora: {} has no attention with projections; choose the layers to train with "
          "--trainable GLOB",
          graph.name);
  for (size_t index = 0; Operator & op : std::exchange(graph.operators, {})) {
    if (projections.contains(index++)) {
      add_adapter(graph, std::move(op), *options.lora);
    } else {
      graph.operators.push_back(std::move(op));
    }
  }
}

}  // namespace tpusim
