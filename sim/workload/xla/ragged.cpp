// Ragged dots, which become grouped matmuls.
#include <algorithm>
#include <array>

#include "sim/graph/routing.h"
#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

void check_groups(int64_t groups) {
  require(groups > 0 && groups <= kMaxExperts, "it has {} groups; the most is {}", groups,
          kMaxExperts);
}

Order joined(Order first, const Order& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The axes of `shape` that are not `listed`.
Order other_axes(const Shape& shape, const Order& listed) {
  Order others = identity_order(shape.size());
  std::erase_if(others, [&](int axis) { return std::ranges::count(listed, axis) > 0; });
  return others;
}

/// Merges each list of axes into one axis.
Value merged(Emitter& out, const Value& value, std::initializer_list<Order> lists) {
  Order order;
  Shape shape;
  for (const Order& axes : lists) {
    order = joined(order, axes);
    shape.push_back(1);
    for (const int axis : axes) {
      shape.back() *= value.shape[axis];
    }
  }
  require(std::ranges::is_permutation(order, identity_order(value.shape.size())),
          "it must list each dimension of {} once", format_shape(value.shape));
  return out.reshape(transposed(value, order), shape);
}

/// The ragged axis is one of the rows, as in a layer of experts and its input's gradient; or it is
/// summed over, as in the gradient of the experts; or it is a batch axis, and the dot is ordinary.
Values ragged_dot(Call& call) {
  Emitter& out = call.out;
  widen_factors(call, 0);
  const Value& lhs = call.operand(0);
  const Value& rhs = call.operand(1);
  const Order lhs_batch = call.axes(Key::LhsBatch, lhs.shape);
  const Order rhs_batch = call.axes(Key::RhsBatch, rhs.shape);
  const Order lhs_summed = call.axes(Key::LhsContracting, lhs.shape);
  const Order rhs_summed = call.axes(Key::RhsContracting, rhs.shape);
  const Order ragged = call.axes(Key::LhsRagged, lhs.shape);
  require(ragged.size() == 1, "it needs one ragged dimension, and has {}", ragged.size());
  if (std::ranges::count(lhs_batch, ragged[0]) > 0) {
    return dot(call);
  }
  const ArrayType& type = call.type();
  const Order experts = joined(rhs_batch, call.axes(Key::RhsGroup, rhs.shape));
  const Order lhs_free = other_axes(lhs.shape, joined(lhs_batch, lhs_summed));
  const Order rhs_free = other_axes(rhs.shape, joined(experts, rhs_summed));
  if (std::ranges::count(lhs_summed, ragged[0]) == 0) {
    return {
        out.reshape(grouped_matmul(out, merged(out, lhs, {joined(lhs_batch, lhs_free), lhs_summed}),
                                   merged(out, rhs, {experts, rhs_summed, rhs_free}), type.element),
                    type.shape)};
  }
  const Value left = merged(out, lhs, {joined(lhs_batch, lhs_summed), lhs_free});
  const Value right = merged(out, rhs, {joined(rhs_batch, rhs_summed), rhs_free});
  const int64_t groups =
      element_count(type.shape) / std::max<int64_t>(1, checked_mul(left.shape[1], right.shape[1]));
  return {out.reshape(grouped_outer_product(out, left, right, groups, type.element), type.shape)};
}

constexpr auto kRaggedRules = std::to_array<Rule>({{"ragged_dot", ragged_dot}});

}  // namespace

Value grouped_matmul(Emitter& out, const Value& rows, const Value& experts, DataType type) {
  check_groups(experts.shape[0]);
  const MatmulLabels labels{"rk", "ekn", "rn",
                            route(rows.shape[0], experts.shape[0], 1, /*seed=*/0)};
  const Shape shape{rows.shape[0], experts.shape[2]};
  return out.wrap(out.emit(Opcode::Matmul, labels,
                           {out.whole(rows, {0, 1}), out.whole(experts, {0, 1, 2})}, shape, type),
                  {shape, type}, {0, 1});
}

Value grouped_outer_product(Emitter& out, const Value& lhs, const Value& rhs, int64_t groups,
                            DataType type) {
  check_groups(groups);
  const MatmulLabels labels{"rk", "rn", "ekn", route(lhs.shape[0], groups, 1, /*seed=*/0)};
  const Shape shape{groups, lhs.shape[1], rhs.shape[1]};
  return out.wrap(out.emit(Opcode::Matmul, labels, {out.whole(lhs, {0, 1}), out.whole(rhs, {0, 1})},
                           shape, type),
                  {shape, type}, {0, 1, 2});
}

std::span<const Rule> ragged_rules() { return kRaggedRules; }

}  // namespace tpusim::xla
