#include "sim/studies/compare/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

constexpr size_t kListedLayers = 12;
constexpr size_t kNameWidth = 26;
constexpr const char* kAbsent = "-";

std::string format_time(double seconds) { return seconds == 0 ? "0" : format_duration(seconds); }

std::string format_change(double seconds) {
  return seconds == 0 ? "0" : (seconds < 0 ? "-" : "+") + format_duration(std::abs(seconds));
}

std::string format_ratio(std::optional<double> ratio) {
  return ratio ? format_real(*ratio) + "x" : kAbsent;
}

std::string format_figure(const std::optional<Number>& number, Measure measure) {
  if (!number) {
    return kAbsent;
  }
  const double value = real(*number);
  const auto* whole = std::get_if<int64_t>(&*number);
  switch (measure) {
    case Measure::Seconds:
      return format_time(value);
    case Measure::Fraction:
      return format_percent(value);
    case Measure::Flops:
      return format_si(value, "FLOP/s");
    case Measure::Operations:
      return format_si(value, "OP/s");
    case Measure::Joules:
      return format_energy(value);
    case Measure::Size:
      return whole != nullptr ? format_size(Bytes(*whole)) : format_si(value, "B");
    case Measure::Count:
      break;
  }
  return whole != nullptr ? format_count(*whole) : format_real(value);
}

std::string format_setting(const std::optional<SettingValue>& value) {
  return value ? std::visit([](const auto& plain) { return fmt::format("{}", plain); }, *value)
               : kAbsent;
}

std::string format_settings(const std::vector<SettingChange>& settings) {
  if (settings.empty()) {
    return "The chip and the options are the same.\n";
  }
  std::vector<TextRow> rows{{"What differs", "A", "B"}};
  for (const SettingChange& setting : settings) {
    rows.push_back({setting.key, format_setting(setting.a), format_setting(setting.b)});
  }
  return format_text_table(rows, "<<<");
}

std::string format_totals(const std::vector<FigureChange>& totals) {
  std::vector<TextRow> rows{{"Total", "A", "B", "B/A"}};
  for (const FigureChange& total : totals) {
    rows.push_back({total.label, format_figure(total.a, total.measure),
                    format_figure(total.b, total.measure), format_ratio(total.ratio())});
  }
  return format_text_table(rows, "<>>>");
}

std::string format_note(const LayerChange& layer) {
  if (!layer.a || !layer.b) {
    return layer.a ? "only in A" : "only in B";
  }
  const std::string& before = layer.a->bound;
  const std::string& after = layer.b->bound;
  if (before.empty() || after.empty()) {
    return before + after;
  }
  return before == after ? before : before + " -> " + after;
}

TextRow layer_row(const LayerChange& layer, bool whole_name) {
  const std::string name =
      layer.layer().name + (layer.occurrence > 1 ? fmt::format(" #{}", layer.occurrence) : "");
  return {whole_name ? name : elide(name, kNameWidth),
          layer.a ? format_time(layer.a->seconds) : kAbsent,
          layer.b ? format_time(layer.b->seconds) : kAbsent,
          format_change(layer.change()),
          format_ratio(layer.ratio()),
          format_note(layer)};
}

std::string format_layers(const Comparison& comparison, bool all) {
  const std::vector<LayerChange>& layers = comparison.layers;
  const size_t listed = all ? layers.size() : std::min(layers.size(), kListedLayers);
  std::vector<TextRow> rows{{"Layer", "A", "B", "Change", "B/A", "Bound by"}};
  double rest = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (i < listed) {
      rows.push_back(layer_row(layers[i], all));
    } else {
      rest += layers[i].change();
    }
  }
  if (listed < layers.size()) {
    rows.push_back(
        {fmt::format("{} more (--all)", layers.size() - listed), "", "", format_change(rest)});
  }
  const auto only_a = std::ranges::count_if(layers, [](const auto& layer) { return !layer.b; });
  const auto only_b = std::ranges::count_if(layers, [](const auto& layer) { return !layer.a; });
  return fmt::format("Layers by change in time{}: {} in both, {} only in A, {} only in B\n{}",
                     comparison.per_example ? " per example" : "",
                     std::ssize(layers) - only_a - only_b, only_a, only_b,
                     format_text_table(rows, "<>>>><"));
}

}  // namespace

std::string format_comparison(const Comparison& comparison, bool all_layers) {
  return fmt::format("A: {}\nB: {}\n\n{}\n{}\n{}", printable(comparison.path_a),
                     printable(comparison.path_b), format_settings(comparison.settings),
                     format_totals(comparison.totals), format_layers(comparison, all_layers));
}

}  // namespace tpusim
