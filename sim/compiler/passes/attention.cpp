#include "sim/compiler/passes/attention.h"

#include <algorithm>
#include <utility>

#include "sim/graph/recognition/attention_sites.h"
#include "sim/graph/recognition/rewrite.h"

namespace tpusim {
namespace {

std::string kernel_name(const std::string& product) {
  return product.substr(0, product.rfind('/') + 1) + "flash";
}

/// Replaces the products of a backward pass with the two kernels of attention's gradient.
void add_gradient_kernels(Graph& graph, Operator& forward, const AttentionGradient& gradient,
                          Rewrite& rewrite) {
  forward.results.push_back(graph.add_tensor(log_sum_exp_of(forward)));
  for (const bool of_keys : {false, true}) {
    std::vector<size_t> products = of_keys ? gradient.of_keys : gradient.of_queries;
    if (products.empty()) {
      continue;
    }
    std::ranges::sort(products);
    const Operator made = attention_gradient(forward, gradient.from_result, of_keys);
    Operator& kernel = rewrite.replace(products[0], made.opcode, made.attributes, made.inputs);
    kernel.name = made.name;
    kernel.is_gradient = true;
    if (products.size() > 1) {
      kernel.results.push_back(graph.operators[products[1]].result());
      rewrite.erase(products[1]);
    }
  }
}

}  // namespace

Tensor log_sum_exp_of(const Operator& forward) {
  const auto& attrs = forward.as<AttentionAttrs>();
  return {forward.name + "/log_sum_exp",
          {attrs.groups * attrs.heads * attrs.queries},
          DataType::Float32};
}

Operator attention_gradient(Operator forward, TensorId from_result, bool of_keys) {
  forward.name += of_keys ? "/grad_kv" : "/grad_q";
  forward.is_gradient = true;
  std::get<AttentionAttrs>(forward.attributes).form =
      of_keys ? AttentionForm::KeyGradient : AttentionForm::QueryGradient;
  forward.inputs.insert(forward.inputs.begin(), from_result);
  std::ranges::copy(std::exchange(forward.results, {}), std::back_inserter(forward.inputs));
  return forward;
}

void mark_scores(Graph& graph) {
  for (const AttentionSite& site : find_attention(graph)) {
    for (const size_t index : std::span(site.ops).first(site.ops.size() - 1)) {
      graph.tensor(graph.operators[index].result()).is_scores = true;
    }
    for (const size_t index : site.gradient ? site.gradient->ops : std::vector<size_t>()) {
      graph.tensor(graph.operators[index].result()).is_scores = true;
    }
  }
}

void use_flash_attention(Graph& graph) {
  const std::vector<AttentionSite> sites = find_attention(graph);
  if (sites.empty()) {
    graph.warnings.emplace_back(
        "--attention flash has no effect: no softmax stands between two products of activations, "
        "with no other reader of its scores");
    return;
  }
  const Users users(graph);
  Rewrite rewrite(graph);
  for (const AttentionSite& site : sites) {
    Operator& kernel = rewrite.replace(site.ops.back(), Opcode::FlashAttention, site.attrs,
                                       {site.queries, site.keys, site.values});
    kernel.name = kernel_name(kernel.name);
    // If the values are a slice of the keys, the kernel reads them from the keys and needs no
    // slice.
    const std::optional<size_t> slice = users.producer(site.values);
    if (slice && graph.operators[*slice].opcode == Opcode::Slice &&
        graph.operators[*slice].inputs[0] == site.keys && users.of(site.values).size() == 1) {
      kernel.inputs[2] = site.keys;
    }
    kernel.inputs.insert(kernel.inputs.end(), site.terms.begin(), site.terms.end());
    if (site.gradient) {
      add_gradient_kernels(graph, kernel, *site.gradient, rewrite);
    }
  }
  rewrite.apply();
}

}  // namespace tpusim
