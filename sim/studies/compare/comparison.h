// What changed from one result, A, to another, B.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "sim/studies/compare/saved_result.h"

namespace tpusim {

/// A value from result A and from result B. A side is empty if its result lacks the value.
template <typename Value>
struct Sides {
  std::optional<Value> a;
  std::optional<Value> b;
};

struct SettingChange : Sides<SettingValue> {
  std::string key;
};

enum class Measure : uint8_t { Seconds, Fraction, Count, Flops, Operations, Size, Joules };

struct FigureChange : Sides<Number> {
  std::string key;
  std::string label;
  Measure measure = Measure::Count;

  /// B over A. Empty if a side is missing or the ratio is not finite.
  [[nodiscard]] std::optional<double> ratio() const;
};

struct LayerChange : Sides<SavedLayer> {
  /// Counts the layers that share this name, from 1.
  int64_t occurrence = 1;

  [[nodiscard]] const SavedLayer& layer() const { return a ? *a : b.value(); }
  [[nodiscard]] std::optional<double> ratio() const;
  /// B's seconds less A's. A layer that one result lacks counts as 0 seconds there.
  [[nodiscard]] double change() const { return (b ? b->seconds : 0) - (a ? a->seconds : 0); }
};

struct Comparison {
  std::string path_a;
  std::string path_b;
  /// Whether the steps have unequal numbers of examples. Layers' times are then for one example.
  bool per_example = false;
  /// The settings that differ between A and B.
  std::vector<SettingChange> settings;
  std::vector<FigureChange> totals;
  /// All layers, ordered by the absolute change in time. Ties keep A's order, and then B's.
  std::vector<LayerChange> layers;
};

Comparison compare_results(const SavedResult& a, const SavedResult& b);

/// The comparison for a terminal. Without `all_layers` it lists the dozen layers that changed most,
/// and sums the rest.
std::string format_comparison(const Comparison& comparison, bool all_layers);

/// The whole comparison, with every layer and every digit, as a Document and as its text.
nlohmann::ordered_json comparison_document(const Comparison& comparison);
std::string format_comparison_json(const Comparison& comparison);

}  // namespace tpusim
