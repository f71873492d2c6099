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
  /// Dots nest in JSON, and stay in a CSV header: "breakdown.matrix".
  std::string key;
  /// Empty for text and for yes or no.
  std::string_view unit;
  std::string_view definition;
  std::function<SettingValue(const Source&)> get;
};

template <typename Source>
using Metrics = std::span<const Metric<Source>>;

/// Of the total and of each layer.
Metrics<Cost> cost_metrics();
/// What a layer is, as against what it costs.
Metrics<LayerResult> layer_metrics();
Metrics<MemoryResult> memory_metrics();
Metrics<Die> die_metrics();
Metrics<LiveTensor> tensor_metrics();
Metrics<MeshResult> mesh_metrics();
Metrics<Result> run_metrics();
/// A figure whose option was not given is NaN, which JSON writes as null.
Metrics<JobEstimate> job_metrics();

/// Short enough to stand beside a figure in the terminal.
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
