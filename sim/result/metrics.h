// Every figure of a Result, declared once. JSON, CSV and the glossary all come from these tables.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "sim/result/result.h"

namespace tpusim {

template <typename Source>
struct Metric {
  /// A dotted key, such as "breakdown.matrix". JSON nests it, and a CSV heading keeps the dots.
  std::string key;
  /// The unit is empty for text and for booleans.
  std::string_view unit;
  std::string_view definition;
  std::function<SettingValue(const Source&)> get;
};

template <typename Source>
using Metrics = std::span<const Metric<Source>>;

/// The cost of the whole run, and of each phase, group and layer.
Metrics<Cost> cost_metrics();
/// The figures that describe a layer, apart from its cost.
Metrics<LayerResult> layer_metrics();
Metrics<MemoryResult> memory_metrics();
Metrics<Die> die_metrics();
Metrics<LiveTensor> tensor_metrics();
Metrics<MeshResult> mesh_metrics();
Metrics<Result> run_metrics();
/// A figure whose option was not given is NaN, which JSON writes as null.
Metrics<JobEstimate> job_metrics();

/// The definitions of the causes, short enough to print beside a figure in the terminal.
inline constexpr PerCause<std::string_view> kCauseDefinitions{{
    "operands are entering an array",
    "an array loads, fills or drains",
    "the vector unit is working",
    "waiting for a transfer",
    "waiting for other devices",
    "starting the program",
}};

/// The tables in Markdown, as docs/reference/results.md has them.
std::string format_glossary();

/// The part of `critical_path.matrix` that arrays at their peak would not have needed.
Cycles padding_cycles(const Cost& cost);

/// The losses on the critical path in order, then `useful`. They add up to `cycles`.
Metrics<Cost> waterfall_metrics();

template <typename Value>
SettingValue plain(const Value& value) {
  return value;
}

template <typename Tag>
SettingValue plain(const Quantity<Tag>& quantity) {
  return quantity.count();
}

template <typename Source, typename Value>
auto field(Value Source::*member) {
  return [member](const Source& source) { return plain(std::invoke(member, source)); };
}

}  // namespace tpusim
