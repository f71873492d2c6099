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
Metrics<CollectivesResult> collectives_metrics();
Metrics<MeshResult> mesh_metrics();
Metrics<Result> run_metrics();
/// A figure whose option was not given is NaN, which JSON writes as null.
Metrics<JobEstimate> job_metrics();

inline constexpr PerCause<std::string_view> kCauseDefinitions{{
    "the cycles in which operands enter the MXUs, which are left when every other part is ideal; "
    "the summary shows them as `mxu`",
    "the cycles saved if the MXUs take no time to load, fill and drain, once the links, the "
    "memories and the vector unit are ideal",
    "the cycles saved if vector work takes no time, once the links and the memories are ideal",
    "the cycles saved if VMEM's ports and banks, shared memory and the network on chip take no "
    "time, once the links and HBM are ideal",
    "the memory stalls: the cycles saved if transfers to and from HBM take no time, once the links "
    "are ideal",
    "the cycles saved if the links between devices take no time, once the host is ideal",
    "the cycles saved if the host issues kernels and moves offloaded tensors in no time",
    "the cycles that it takes to start the program or, under `--compiler eager`, each kernel",
}};

/// The tables in Markdown, as docs/reference/results.md has them.
std::string format_glossary();

/// The losses in order, then `useful`. They add up to `cycles`.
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
