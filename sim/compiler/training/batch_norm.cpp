// An exporter leaves batch norm in one of two forms. The mean, factor, term and bias are vectors
// with one element for each feature:
//
//    written out   product -> [- mean] -> * factor -> + term
//    folded        convolution -> + bias
#include "sim/compiler/training/batch_norm.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "sim/compiler/training/gradient_rules.h"
#include "sim/graph/editor.h"
#include "sim/graph/shapes.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// A product, and the operators after it that apply a stored vector to each of its features.
struct NormSite {
  size_t product = 0;
  std::vector<size_t> steps;
  bool is_written_out = false;
};

bool applies_vector(const Graph& graph, const Users& users, const Operator& op, int64_t features) {
  const bool is_affine = op.opcode == Opcode::Add || op.opcode == Opcode::Sub ||
                         op.opcode == Opcode::Mul || op.opcode == Opcode::Div;
  return is_affine && op.inputs.size() == 2 && std::ranges::any_of(op.inputs, [&](TensorId id) {
           const Tensor& vector = graph.tensor(id);
           return !users.producer(id) && vector.kind != TensorKind::Input &&
                  element_count(vector.shape) == features;
         });
}

NormSite site_after(const Graph& graph, const Users& users, size_t product) {
  NormSite site{product};
  TensorId id = graph.operators[product].result();
  const int64_t features = graph.tensor(id).shape[1];
  for (bool is_scaled = false; users.of(id).size() == 1 && !site.is_written_out;) {
    const Operator& op = graph.operators[users.of(id)[0]];
    if (applies_vector(graph, users, op, features)) {
      const bool scales = op.opcode == Opcode::Mul || op.opcode == Opcode::Div;
      site.steps.push_back(users.of(id)[0]);
      site.is_written_out = is_scaled && !scales;
      is_scaled |= scales;
    } else if (op.opcode != Opcode::Transpose) {
      break;
    }
    id = op.result();
  }
  return site;
}

/// Finds where the batch norms were. If any norm is written out, the exporter is taken to have
/// folded none. A convolution with a single output position has no batch norm: it is a dense layer
/// with its own bias, as in squeeze-and-excitation.
std::vector<NormSite> find_norm_sites(const Graph& graph) {
  const Users users(graph);
  std::vector<NormSite> written_out;
  std::vector<NormSite> folded;
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    const Operator& op = graph.operators[index];
    const Shape& shape = graph.tensor(op.result()).shape;
    if (op.kind() == OpKind::Convolution || (op.kind() == OpKind::Matmul && shape.size() == 2)) {
      NormSite site = site_after(graph, users, index);
      if (site.is_written_out) {
        written_out.push_back(std::move(site));
      } else if (!site.steps.empty() && element_count(shape) > shape[0] * shape[1]) {
        site.steps = {site.steps.front()};
        folded.push_back(std::move(site));
      }
    }
  }
  return written_out.empty() ? folded : written_out;
}

/// Appends the product, and then a batch norm that takes over its result.
void add_product_and_norm(Graph& graph, Operator product) {
  GraphEditor editor(graph, Phase::Forward);
  const Tensor values = editor.tensor(product.result());
  Operator norm{.name = product.name + "/batch_norm",
                .opcode = Opcode::BatchNorm,
                .attributes = NormalizationAttrs{batch_norm_axes(values.shape)},
                .results = product.results,
                .block = product.block};
  norm.inputs = {editor.add(std::move(product), values)};
  for (const auto& [role, kind] : {std::pair{"/scale", TensorKind::Parameter},
                                   {"/shift", TensorKind::Parameter},
                                   {"/mean", TensorKind::Constant},
                                   {"/variance", TensorKind::Constant}}) {
    norm.inputs.push_back(
        editor.add_tensor({norm.name + role, {values.shape[1]}, values.type, kind}));
  }
  graph.operators.push_back(std::move(norm));
}

}  // namespace

void restore_batch_norm(Graph& graph) {
  if (!graph.hides_batch_norm) {
    return;
  }
  const std::vector<NormSite> sites = find_norm_sites(graph);
  require(!sites.empty(),
          "--train: the exporter of {} folded batch norm away, and no convolution shows where it "
          "was; from PyTorch, export the model in eval mode with optimize=False, or give the model "
          "itself to tpusim.run in Python",
          graph.name);
  std::set<size_t> products;
  std::set<size_t> steps;
  for (const NormSite& site : sites) {
    products.insert(site.product);
    steps.insert(site.steps.begin(), site.steps.end());
  }
  const Users before(graph);
  std::vector<TensorId> loose;
  // Maps the result of each removed step to the step's data input, which readers use instead.
  std::map<TensorId, TensorId> bypassed;
  for (size_t index = 0; Operator & op : std::exchange(graph.operators, {})) {
    const size_t data = before.producer(op.inputs[0]) ? 0 : 1;
    for (TensorId& id : op.inputs) {
      id = bypassed.contains(id) ? bypassed.at(id) : id;
    }
    if (products.contains(index)) {
      add_product_and_norm(graph, std::move(op));
    } else if (steps.contains(index)) {
      bypassed[op.result()] = op.inputs[data];
      loose.insert(loose.end(), {op.result(), op.inputs[1 - data]});
    } else {
      graph.operators.push_back(std::move(op));
    }
    ++index;
  }
  const Users after(graph);
  std::erase_if(loose, [&](TensorId id) { return !after.of(id).empty(); });
  erase_tensors(graph, loose);
  graph.warnings.push_back(fmt::format(
      "the exporter took batch norm out of the model, so the step has it again after {} layers; an "
      "export with optimize=False, or the model itself in Python, says exactly where it was",
      sites.size()));
}

}  // namespace tpusim
