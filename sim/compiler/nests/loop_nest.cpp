#include "sim/compiler/nests/loop_nest.h"

#include <fmt/core.h>

#include "models/base/integer.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// Dimensions in the tensor's logical order, before the layout is applied.
using LogicalDims = PerSide<std::vector<Dimension>>;

size_t add_axis(LoopNest& nest, int64_t extent, Role role, Axis::Kind kind = Axis::Kind::Plain) {
  nest.axes.push_back({extent, role, kind});
  return nest.axes.size() - 1;
}

LogicalDims matmul_loops(LoopNest& nest, const MatmulLabels& labels, const PerSide<Shape>& shapes) {
  const PerSide<std::string> letters{{labels.lhs, labels.rhs, labels.out}};
  const auto has = [&](Side side, char letter) {
    return letters[side].find(letter) != std::string::npos;
  };
  std::string seen;
  LogicalDims dims;
  for (const Side side : {Side::Out, Side::Lhs, Side::Rhs}) {
    for (size_t dim = 0; dim < letters[side].size(); ++dim) {
      // All dimensions of size 1 share one loop.
      const char own = letters[side][dim];
      const char letter = shapes[side][dim] == 1 && labels.expert_rows.empty() ? '1' : own;
      if (seen.find(letter) == std::string::npos) {
        seen += letter;
        Role role = has(Side::Rhs, letter) ? Role::N : Role::M;
        if (has(Side::Lhs, letter) && has(Side::Rhs, letter)) {
          role = has(Side::Out, letter) ? Role::Group : Role::K;
        }
        add_axis(nest, shapes[side][dim], labels.is_experts(letter) ? Role::Group : role);
      }
      dims[side].push_back({.axis = seen.find(letter)});
    }
  }
  if (!labels.expert_rows.empty()) {
    nest.unsplit.set(nest.expert_axis = seen.find(MatmulLabels::kExpertLetter));
    nest.unsplit.set(nest.row_axis = seen.find(MatmulLabels::kRowsLetter));
  }
  return dims;
}

// The forms have the same loops over the same three tensors. They differ in which one is summed.
LogicalDims convolution_loops(LoopNest& nest, const ConvolutionAttrs& conv,
                              const PerSide<Shape>& shapes) {
  const bool of_filter = conv.form == ConvolutionForm::FilterGradient;
  const Side filter = of_filter ? Side::Out : Side::Rhs;
  const Side result = of_filter ? Side::Rhs : Side::Out;
  const Role pixel_role = of_filter ? Role::K : Role::M;
  const Role patch_role = of_filter ? Role::M : Role::K;

  const size_t group = add_axis(nest, conv.groups, Role::Group);
  const size_t example = add_axis(nest, shapes[Side::Lhs][0], pixel_role);
  const size_t in = add_axis(nest, shapes[Side::Lhs][1] / conv.groups, patch_role);
  const size_t out = add_axis(nest, shapes[result][1] / conv.groups, Role::N);
  const auto grouped = [&](size_t feature) {
    return conv.groups == 1 ? Dimension{.axis = feature}
                            : Dimension{Dimension::Kind::Grouped, group, feature};
  };

  LogicalDims dims;
  dims[Side::Lhs] = {{.axis = example}, grouped(in)};
  dims[result] = {{.axis = example}, grouped(out)};
  if (conv.form == ConvolutionForm::Transposed) {
    dims[filter] = {grouped(in), {.axis = out}};
  } else {
    dims[filter] = {grouped(out), {.axis = in}};
  }
  for (size_t i = 0; i < conv.windows.size(); ++i) {
    const size_t position = add_axis(nest, shapes[result][i + 2], pixel_role, Axis::Kind::Position);
    const size_t tap = add_axis(nest, conv.windows[i].size, patch_role, Axis::Kind::Tap);
    dims[Side::Lhs].push_back({Dimension::Kind::Windowed, position, tap, conv.windows[i]});
    dims[result].push_back({.axis = position});
    dims[filter].push_back({.axis = tap});
  }
  return dims;
}

/// Pixels reach the arrays a register at a time, so those that pad the sublanes go through too.
void pad_sublanes(LoopNest& nest, Side image) {
  const std::vector<Dimension>& dims = nest.operands[image].dims;
  const Dimension& sublanes = dims[dims.size() - 2];
  if (Axis& axis = nest.axes[sublanes.axis]; axis.role == Role::M || axis.role == Role::K) {
    axis.extent = round_up(axis.extent, sublanes.tile);
  }
}

}  // namespace

Bytes Operand::bytes() const {
  int64_t total = 1;
  for (const Dimension& dim : dims) {
    total *= round_up(dim.size, dim.tile);
  }
  return packing.bytes(total, element_bits);
}

AxisValues LoopNest::extents() const {
  AxisValues values;
  values.fill(1);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    values[axis] = axes[axis].extent;
  }
  return values;
}

LoopNest make_loop_nest(const Graph& graph, const Operator& op, const Placements& placements) {
  const PerSide<TensorId> tensors{{op.inputs[0], op.inputs[1], op.result()}};
  const PerSide<Shape> shapes{{graph.tensor(op.inputs[0]).shape, graph.tensor(op.inputs[1]).shape,
                               graph.tensor(op.result()).shape}};
  LoopNest nest;
  const bool is_convolution = op.kind() == OpKind::Convolution;
  const LogicalDims dims = is_convolution
                               ? convolution_loops(nest, op.as<ConvolutionAttrs>(), shapes)
                               : matmul_loops(nest, op.as<MatmulLabels>(), shapes);
  if (nest.axes.size() > kMaxAxes) {
    throw InputError(fmt::format("layer '{}'", op.name),
                     fmt::format("it has {} distinct dimensions; merge some, to leave at most {}",
                                 nest.axes.size(), kMaxAxes));
  }
  for (const Side side : kSides) {
    const Layout& layout = placements[tensors[side]].layout;
    Operand& operand = nest.operands[side];
    operand.element_bits = element_bits(graph.tensor(tensors[side]).type);
    if (side == Side::Out) {
      operand.element_bits = std::max<int64_t>(8, operand.element_bits);
    } else {
      operand.packing = graph.tensor(tensors[side]).packing;
      operand.in_tile_order = operand.is_packed();
    }
    for (size_t position = 0; position < layout.order.size(); ++position) {
      const auto logical = static_cast<size_t>(layout.order[position]);
      Dimension& dim = operand.dims.emplace_back(dims[side][logical]);
      dim.size = dim.stored_size = shapes[side][logical];
      dim.tile = layout.tile_at(position);
    }
  }
  if (is_convolution) {
    pad_sublanes(nest, op.as<ConvolutionAttrs>().form == ConvolutionForm::FilterGradient
                           ? Side::Rhs
                           : Side::Out);
  }
  return nest;
}

}  // namespace tpusim
