// Operators that read or write by index. Each becomes a look-up of rows in a table.
#include <algorithm>

#include "sim/workload/onnx/rules.h"

namespace tpusim::onnx {
namespace {

TensorId look_up(Site& site, TensorId table, TensorId indices, int axis = 0) {
  return site.draft.builder.gather(site.name("gather"), table, indices, axis);
}

Ids gather(Site& site) {
  const int axis = site.axis(0);
  const Shape table = site.in_shape(0);
  const Shape places = site.in_shape(1);
  const Values* indices = site.known(site.in(1));
  if (indices == nullptr) {
    return {look_up(site, site.in(0), site.in(1), axis)};
  }
  for (const double index : *indices) {
    require(to_integer(index) >= -table[axis] && to_integer(index) < table[axis],
            "index {} is outside axis {} of {}", index, axis, format_shape(table));
  }
  // x[:, 0] needs no look-up.
  const TensorId out = places.empty() && table[axis] > 0
                           ? site.reshape(site.part(site.in(0), axis, 1),
                                          reduction_shape(table, std::vector{axis}, false))
                           : look_up(site, site.in(0), site.in(1), axis);
  return {site.copy_values(out, site.in(0), [&](Integers index) {
    const auto first = index.begin() + axis;
    const auto last = first + std::ssize(places);
    const int64_t row = to_integer((*indices)[offset_of(places, {first, last})]);
    index.insert(index.erase(first, last), row < 0 ? row + table[axis] : row);
    return index;
  })};
}

Ids gather_elements(Site& site) {
  return {look_up(site, site.reshape(site.in(0), {-1}), site.in(1))};
}

/// Where the indices' last axis holds coordinates: the table with those axes merged into rows.
Shape table_of_rows(const Site& site) {
  Shape table = site.in_shape(0);
  const Shape indices = site.in_shape(1);
  const int64_t depth = indices.empty() ? 0 : indices.back() + site.integer("batch_dims", 0);
  require(depth > 0 && depth <= std::ssize(table), "indices of {} do not fit a table of {}",
          format_shape(indices), format_shape(table));
  const int64_t rows = span_size(table, 0, depth);
  table.insert(table.erase(table.begin(), table.begin() + depth), rows);
  return table;
}

TensorId row_numbers(Site& site) {
  return site.draft.builder.reduce(site.name("rows"), "reduce_sum", site.in(1), {-1});
}

Ids gather_nd(Site& site) {
  const TensorId table = site.reshape(site.in(0), table_of_rows(site));
  return {look_up(site, table, row_numbers(site))};
}

Ids scatter(Site& site, TensorId indices, const Shape& table) {
  const TensorId updates =
      site.draft.builder.scatter(site.name("scatter"), site.in(2), indices, table);
  return {site.map("add", {site.in(0), site.reshape(updates, site.in_shape(0))})};
}

Ids scatter_elements(Site& site) {
  return scatter(site, site.in(1), {element_count(site.in_shape(0))});
}

Ids scatter_nd(Site& site) {
  const Shape table = table_of_rows(site);
  return scatter(site, row_numbers(site), table);
}

Ids one_hot(Site& site) {
  Shape shape = site.in_shape(0);
  Shape classes(shape.size() + 1, 1);
  const int axis = resolve_axis(site.integer("axis", -1), classes);
  classes[axis] = to_integer(site.scalar(1));
  check_shape(classes);
  shape.insert(shape.begin() + axis, 1);
  const TensorId out = site.map(
      "compare", {site.reshape(site.in(0), shape), site.constant(classes, DataType::Int32)});
  return {site.retype(out, site.type(site.in(2)))};
}

}  // namespace

Rules indexing_rules() {
  return {{"Gather", gather},
          {"GatherElements", gather_elements},
          {"GatherND", gather_nd},
          {"Scatter", scatter_elements},
          {"ScatterElements", scatter_elements},
          {"ScatterND", scatter_nd},
          {"OneHot", one_hot}};
}

}  // namespace tpusim::onnx
