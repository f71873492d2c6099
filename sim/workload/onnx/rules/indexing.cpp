// Operators that read or write by index. Each becomes a look-up of rows in a table.
#include <algorithm>

#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

TensorId look_up(NodeContext& context, TensorId table, TensorId indices, int axis = 0) {
  return context.draft.builder.gather(context.name("gather"), table, indices, axis);
}

Ids gather(NodeContext& context) {
  const int axis = context.axis(0);
  const Shape table = context.in_shape(0);
  const Shape places = context.in_shape(1);
  const Values* indices = context.known(context.in(1));
  if (indices == nullptr || indices->empty()) {
    return {look_up(context, context.in(0), context.in(1), axis)};
  }
  for (const double index : *indices) {
    require(to_integer(index) >= -table[axis] && to_integer(index) < table[axis],
            "index {} is outside axis {} of {}", index, axis, format_shape(table));
  }
  // A constant scalar index, as in x[:, 0], is a slice and needs no look-up.
  const TensorId out = places.empty() && table[axis] > 0
                           ? context.reshape(context.part(context.in(0), axis, 1),
                                             reduction_shape(table, std::vector{axis}, false))
                           : look_up(context, context.in(0), context.in(1), axis);
  return {context.copy_values(out, context.in(0), [&](Integers index) {
    const auto first = index.begin() + axis;
    const auto last = first + std::ssize(places);
    const int64_t row = to_integer((*indices)[offset_of(places, {first, last})]);
    index.insert(index.erase(first, last), row < 0 ? row + table[axis] : row);
    return index;
  })};
}

Ids gather_elements(NodeContext& context) {
  return {look_up(context, context.reshape(context.in(0), {-1}), context.in(1))};
}

/// For GatherND and ScatterND, whose indices hold coordinates on their last axis: the table's shape
/// with the indexed axes merged into one axis of rows.
Shape table_of_rows(const NodeContext& context) {
  Shape table = context.in_shape(0);
  const Shape indices = context.in_shape(1);
  const int64_t depth = indices.empty() ? 0 : indices.back() + context.integer("batch_dims", 0);
  require(depth > 0 && depth <= std::ssize(table), "indices of {} do not fit a table of {}",
          format_shape(indices), format_shape(table));
  const int64_t rows = span_size(table, 0, depth);
  table.insert(table.erase(table.begin(), table.begin() + depth), rows);
  return table;
}

TensorId row_numbers(NodeContext& context) {
  return context.draft.builder.reduce(context.name("rows"), Opcode::ReduceSum, context.in(1), {-1});
}

Ids gather_nd(NodeContext& context) {
  const TensorId table = context.reshape(context.in(0), table_of_rows(context));
  return {look_up(context, table, row_numbers(context))};
}

Ids scatter(NodeContext& context, TensorId indices, const Shape& table) {
  const TensorId updates =
      context.draft.builder.scatter(context.name("scatter"), context.in(2), indices, table);
  return {context.map(Opcode::Add, {context.in(0), context.reshape(updates, context.in_shape(0))})};
}

Ids scatter_elements(NodeContext& context) {
  return scatter(context, context.in(1), {element_count(context.in_shape(0))});
}

Ids scatter_nd(NodeContext& context) {
  const Shape table = table_of_rows(context);
  return scatter(context, row_numbers(context), table);
}

Ids one_hot(NodeContext& context) {
  Shape shape = context.in_shape(0);
  Shape classes(shape.size() + 1, 1);
  const int axis = resolve_axis(context.integer("axis", -1), classes);
  classes[axis] = to_integer(context.scalar(1));
  check_shape(classes);
  shape.insert(shape.begin() + axis, 1);
  const TensorId out = context.map(Opcode::Compare, {context.reshape(context.in(0), shape),
                                                     context.constant(classes, DataType::Int32)});
  return {context.retype(out, context.type(context.in(2)))};
}

/// Looks up the features of the pixels around each point, and takes their weighted sum.
Ids grid_sample(NodeContext& context) {
  Shape out = context.in_shape(1);
  const Shape image = context.in_shape(0);
  require(image.size() > 2 && out.size() == image.size(),
          "a grid of {} does not fit an input of {}", format_shape(out), format_shape(image));
  const std::string mode = context.text("mode", "linear");
  const int64_t side = mode == "nearest" ? 1 : (mode.ends_with("cubic") ? 4 : 2);
  const TensorId table = context.reshape(context.features_last(context.in(0)), {-1, image[1]});
  const TensorId rows = context.retype(row_numbers(context), DataType::Int32);
  out.back() = 1;
  const TensorId one = context.reshape(rows, out);
  out.back() = element_count(Shape(image.size() - 2, side));
  const TensorId neighbours = context.scale(look_up(context, table, context.broadcast(one, out)));
  return {context.features_first(
      context.draft.builder.reduce(context.name("sum"), Opcode::ReduceSum, neighbours, {-2}))};
}

}  // namespace

Rules indexing_rules() {
  return {{"Gather", gather},
          {"GatherElements", gather_elements},
          {"GatherND", gather_nd},
          {"Scatter", scatter_elements},
          {"ScatterElements", scatter_elements},
          {"ScatterND", scatter_nd},
          {"GridSample", grid_sample},
          {"OneHot", one_hot}};
}

}  // namespace tpusim::onnx
