// A block repeats where the sizes of the products repeat. Each repeat ends with the last addition
// to the residual stream before the next one's first product.
#include <algorithm>
#include <tuple>

#include "sim/graph/recognition/recognition.h"

namespace tpusim {
namespace {

/// A matmul or convolution of the forward pass.
struct Product {
  size_t index = 0;
  std::tuple<int64_t, int64_t> size;
};

/// The period that covers most products from `first` on, and how often it repeats.
std::pair<size_t, size_t> longest_repeat(const std::vector<Product>& products, size_t first) {
  // A block of experts that are written out one by one may have this many products.
  constexpr size_t kLongestPeriod = 256;
  std::pair<size_t, size_t> best{1, 1};
  for (size_t period = 2; period <= kLongestPeriod && first + 2 * period <= products.size();
       ++period) {
    size_t end = first + period;
    while (end < products.size() && products[end].size == products[end - period].size) {
      ++end;
    }
    if (const size_t repeats = (end - first) / period;
        repeats > 1 && period * repeats > best.first * best.second) {
      best = {period, repeats};
    }
  }
  return best;
}

}  // namespace

void recognise_blocks(Graph& graph) {
  std::vector<Operator>& ops = graph.operators;
  if (std::ranges::any_of(ops, [](const Operator& op) { return op.block >= 0; })) {
    return;
  }
  const std::vector<bool> is_data = depends_on_inputs(graph);
  std::vector<Product> products;
  const auto forward =
      static_cast<size_t>(std::ranges::find(ops, Phase::Backward, &Operator::phase) - ops.begin());
  for (size_t index = 0; index < forward; ++index) {
    if (ops[index].runs_on_arrays() && is_data[ops[index].result()]) {
      products.push_back({index,
                          {useful_macs(graph, ops[index]),
                           element_count(graph.tensor(ops[index].result()).shape)}});
    }
  }
  const auto adds_data = [&](const Operator& op) {
    return op.opcode == Opcode::Add &&
           std::ranges::all_of(op.inputs, [&](TensorId id) { return is_data[id]; });
  };
  // The index of the first operator of the block whose first product is number `product`.
  const auto start_of = [&](size_t product) {
    const size_t from = product == 0 ? 0 : products[product - 1].index + 1;
    size_t start = product == products.size() ? forward : products[product].index;
    const size_t otherwise = product == 0 || product == products.size() ? start : from;
    while (start > from && !adds_data(ops[start - 1])) {
      --start;
    }
    return start > from ? start : otherwise;
  };
  int block = 0;
  for (size_t first = 0; first < products.size();) {
    const auto [period, repeats] = longest_repeat(products, first);
    for (size_t repeat = 0; repeats > 1 && repeat < repeats; ++repeat, ++block) {
      const size_t end = start_of(first + (repeat + 1) * period);
      for (size_t index = start_of(first + repeat * period); index < end; ++index) {
        ops[index].block = block;
      }
    }
    first += period * repeats;
  }
}

}  // namespace tpusim
