// Sorts, and the exact and approximate top-k.
#include <algorithm>
#include <array>
#include <cmath>

#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

Values sort(Call& call) {
  const Value& keys = call.operand(0);
  Values results;
  for (const Value& operand : call.operands) {
    results.push_back(along_axis(call.out, Opcode::Sort,
                                 results.empty() ? Values{keys} : Values{keys, operand},
                                 call.axis(keys.shape), operand.type));
  }
  return results;
}

/// Sorts the keys, and cuts each of the instruction's results from them.
Values best_of(Call& call, const Value& keys, int axis) {
  Emitter& out = call.out;
  const Value sorted = along_axis(out, Opcode::Sort, {keys}, axis, keys.type);
  const Order order = out.order_of(sorted);
  Values results;
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    const ArrayType& type = call.type(i);
    results.push_back(out.wrap(out.emit(Opcode::Slice, MovementAttrs{}, {sorted.tensor},
                                        permuted(type.shape, order), type.element),
                               type, order));
  }
  return results;
}

Values top_k(Call& call) {
  return best_of(call, call.operand(0), resolve_axis(-1, call.operand(0).shape));
}

/// Keeps the best key in each of a number of equal bins along an axis.
Value best_in_bins(Emitter& out, const Value& keys, int axis, const ArrayType& type) {
  require(type.shape.size() == keys.shape.size() && element_count(type.shape) > 0,
          "its result must have the axes of its operand");
  std::vector<Window> windows(keys.shape.size());
  const int64_t size = ceil_div(keys.shape[axis], type.shape[axis]);
  windows[axis] = fitted({.size = size, .stride = size}, keys.shape[axis], type.shape[axis]);
  return pooled(out, Opcode::MaxPool, keys, windows, type);
}

/// The first step of an approximate top-k, which gives the best keys and their indices.
Values partial_reduce(Call& call) {
  const Value& keys = call.operand(0);
  Values results;
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    results.push_back(
        best_in_bins(call.out, keys, changed_axis(keys.shape, call.type(i).shape), call.type(i)));
  }
  return results;
}

/// XLA halves the keys for as long as enough bins remain for the recall that is asked for, and then
/// sorts the rest. With m bins, the expected recall is exp((1 - k) / m).
Values approximate_top_k(Call& call) {
  constexpr double kFewestBins = 128;
  constexpr double kDefaultRecall = 0.95;
  const Value& keys = call.operand(0);
  const int axis = changed_axis(keys.shape, call.type().shape);
  require(call.type().shape.size() == keys.shape.size(),
          "its result must have the axes of its operand");
  const int64_t kept = call.type().shape[axis];
  const double recall = call.op.setting("recall_target").value_or(kDefaultRecall);
  const double fewest =
      std::max({kFewestBins, real(kept),
                (1 - call.op.setting("top_k").value_or(real(kept))) / std::log(recall)});
  ArrayType bins{keys.shape, keys.type};
  while (recall < 1 && real(bins.shape[axis]) >= 2 * fewest) {
    bins.shape[axis] = ceil_div(bins.shape[axis], 2);
  }
  return best_of(call, best_in_bins(call.out, keys, axis, bins), axis);
}

constexpr auto kSortingRules = std::to_array<Rule>({
    {"sort", sort},
    {"topk", top_k},
    {"TopK", top_k},
    {"mhlo.topk", top_k},
    {"ApproxTopK", approximate_top_k},
    {"PartialReduce", partial_reduce},
});

}  // namespace

std::span<const Rule> sorting_rules() { return kSortingRules; }

}  // namespace tpusim::xla
