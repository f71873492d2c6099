#include "sim/studies/compare/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "sim/result/account.h"

namespace tpusim {
namespace {

constexpr std::string_view kBreakdown = "total.breakdown.";

struct Total {
  std::string_view section;
  std::string_view key;
  std::string_view label;
  Measure measure;
  bool also_per_example = false;
};

constexpr auto kTotals = std::to_array<Total>({
    {"total.", "seconds", "Time", Measure::Seconds, true},
    {"total.", "cycles", "Cycles", Measure::Count},
    {"total.", "macs", "MACs", Measure::Count},
    {"total.", "flops_per_second", "Throughput", Measure::Flops},
    {"total.", "mxu_utilization", "MXU utilization", Measure::Fraction},
    {"total.", "hbm_read_bytes", "Read off chip", Measure::Size},
    {"total.", "hbm_write_bytes", "Written off chip", Measure::Size},
    {"total.", "link_bytes", "Sent on links", Measure::Size},
    {"memory.", "peak_bytes", "Peak memory", Measure::Size},
    {"memory.", "capacity_bytes", "Memory capacity", Measure::Size},
    {"total.", "energy_joules", "Energy", Measure::Joules, true},
    {"total.", "tflops_per_watt", "TFLOP/s per watt", Measure::Count},
});

std::optional<double> finite_ratio(double a, double b) {
  return a > 0 && std::isfinite(b / a) ? std::optional(b / a) : std::nullopt;
}

template <typename Value>
std::optional<Value> find(const std::map<std::string, Value>& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

template <typename Value>
std::set<std::string> keys_of(std::map<std::string, Value> a,
                              const std::map<std::string, Value>& b) {
  a.insert(b.begin(), b.end());
  std::set<std::string> keys;
  for (const auto& entry : a) {
    keys.insert(entry.first);
  }
  return keys;
}

std::vector<SettingChange> compare_settings(const SavedResult& a, const SavedResult& b) {
  std::vector<SettingChange> changes;
  for (const std::string& key : keys_of(a.settings, b.settings)) {
    const SettingChange change{{find(a.settings, key), find(b.settings, key)}, key};
    if (change.a != change.b) {
      changes.push_back(change);
    }
  }
  return changes;
}

std::optional<Number> per_example_of(const SavedResult& result, const std::string& key) {
  const std::optional<Number> figure = find(result.figures, key);
  return figure ? std::optional<Number>(real(*figure) / real(result.examples)) : std::nullopt;
}

/// Converts a figure in cycles to seconds, since the two results may have different clocks.
std::optional<Number> seconds_of(const SavedResult& result, const std::string& key) {
  const std::optional<Number> cycles = find(result.figures, key);
  if (!cycles) {
    return std::nullopt;
  }
  const double share = real(*cycles) / std::max(1.0, real(result.figures.at("total.cycles")));
  return share * real(result.figures.at("total.seconds"));
}

/// The causes that this version knows, in order, followed by any others that either result has.
std::vector<std::string> causes_of(const SavedResult& a, const SavedResult& b) {
  std::vector<std::string> causes(kCauseNames.values.begin(), kCauseNames.values.end());
  for (const std::string& key : keys_of(a.figures, b.figures)) {
    if (key.starts_with(kBreakdown) && !std::ranges::count(causes, key.substr(kBreakdown.size()))) {
      causes.push_back(key.substr(kBreakdown.size()));
    }
  }
  return causes;
}

std::vector<FigureChange> compare_totals(const SavedResult& a, const SavedResult& b,
                                         bool per_example) {
  std::vector<FigureChange> totals;
  const auto add = [&](const auto& get, const std::string& source, const std::string& key,
                       const std::string& label, Measure measure) {
    const FigureChange change{{get(a, source), get(b, source)}, key, label, measure};
    if (change.a || change.b) {
      totals.push_back(change);
    }
  };
  const auto as_saved = [](const SavedResult& result, const std::string& key) {
    return find(result.figures, key);
  };
  if (per_example) {
    totals.push_back({{a.examples, b.examples}, "examples_per_step", "Examples a step"});
  }
  for (const Total& total : kTotals) {
    const std::string key(total.key);
    const std::string label(total.label);
    const std::string source = std::string(total.section) + key;
    const bool is_integer = total.measure == Measure::Flops && (a.is_integer || b.is_integer);
    add(as_saved, source, key, label, is_integer ? Measure::Operations : total.measure);
    if (per_example && total.also_per_example) {
      add(per_example_of, source, key + "_per_example", label + " per example", total.measure);
    }
  }
  // Beside a newer result, an older one's causes have rows of their own, and so no ratios.
  const bool is_mixed = a.has_former_causes != b.has_former_causes;
  for (const bool is_former : {false, true}) {
    const auto seconds = [&](const SavedResult& result, const std::string& key) {
      return (is_mixed && result.has_former_causes) == is_former ? seconds_of(result, key)
                                                                 : std::nullopt;
    };
    for (const std::string& cause : causes_of(a, b)) {
      add(seconds, std::string(kBreakdown) + cause,
          (is_former ? "former_" : "") + cause + "_seconds",
          (is_former ? "Formerly counted as " : "Time in ") + std::string(cause_label(cause)),
          Measure::Seconds);
    }
  }
  return totals;
}

std::vector<LayerChange> compare_layers(const SavedResult& a, const SavedResult& b,
                                        bool per_example) {
  std::vector<LayerChange> changes;
  std::map<std::pair<std::string, int64_t>, size_t> rows;
  const auto add = [&](const SavedResult& result, std::optional<SavedLayer> LayerChange::*side) {
    std::map<std::string, int64_t> seen;
    for (SavedLayer layer : result.layers) {
      const int64_t occurrence = ++seen[layer.name];
      const auto [row, is_new] = rows.try_emplace({layer.name, occurrence}, changes.size());
      if (is_new) {
        changes.push_back({{}, occurrence});
      }
      if (result.has_former_causes && a.has_former_causes != b.has_former_causes) {
        layer.bound.clear();
      }
      layer.seconds /= per_example ? real(result.examples) : 1;
      changes[row->second].*side = std::move(layer);
    }
  };
  add(a, &LayerChange::a);
  add(b, &LayerChange::b);
  std::ranges::stable_sort(changes, std::greater(),
                           [](const LayerChange& layer) { return std::abs(layer.change()); });
  return changes;
}

}  // namespace

std::optional<double> FigureChange::ratio() const {
  return a && b ? finite_ratio(real(*a), real(*b)) : std::nullopt;
}

std::optional<double> LayerChange::ratio() const {
  return a && b ? finite_ratio(a->seconds, b->seconds) : std::nullopt;
}

Comparison compare_results(const SavedResult& a, const SavedResult& b) {
  const bool per_example = a.examples > 0 && b.examples > 0 && a.examples != b.examples;
  return {.path_a = a.path,
          .path_b = b.path,
          .per_example = per_example,
          .settings = compare_settings(a, b),
          .totals = compare_totals(a, b, per_example),
          .layers = compare_layers(a, b, per_example)};
}

}  // namespace tpusim
