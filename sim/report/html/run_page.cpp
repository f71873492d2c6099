#include "sim/report/html/run_page.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/report/document.h"
#include "sim/report/html/page.h"
#include "sim/report/summary.h"
#include "sim/result/metrics.h"
#include "sim/result/verdict.h"

namespace tpusim {
namespace {

using Json = Document;

/// Whether the page shows this metric only for the whole run, and not for each layer.
bool is_detail(std::string_view key) {
  return key.starts_with("accesses.") || key.starts_with("energy.") ||
         key.starts_with("memory_stalls.") || key.starts_with("array_stalls.");
}

/// The layers as one array for each metric, so that a key is not repeated for every layer.
Json layer_columns(const std::vector<LayerResult>& layers) {
  Json columns;
  const auto add = [&](const std::string& key, const auto& get) {
    Json& column = columns[key] = Json::array();
    for (const LayerResult& layer : layers) {
      std::visit([&](const auto& plain) { column.push_back(plain); }, SettingValue(get(layer)));
    }
  };
  for (const Metric<LayerResult>& metric : layer_metrics()) {
    add(metric.key, metric.get);
  }
  for (const Metric<Cost>& metric : cost_metrics()) {
    if (!is_detail(metric.key)) {
      add(metric.key, [&](const LayerResult& layer) { return metric.get(layer.cost); });
    }
  }
  add("group", [](const LayerResult& layer) { return layer.group; });
  add("tile_rows", [](const LayerResult& layer) { return layer.array_use.rows; });
  add("tile_cols", [](const LayerResult& layer) { return layer.array_use.cols; });
  add("tile_groups", [](const LayerResult& layer) { return layer.array_use.groups; });
  for (const Metric<Cost>& metric : waterfall_metrics()) {
    if (std::ranges::count(kCauseNames.values, metric.key) == 0) {
      add(metric.key, [&](const LayerResult& layer) { return metric.get(layer.cost); });
    }
  }
  return columns;
}

template <typename Source>
Json definitions(Metrics<Source> metrics) {
  Json table;
  for (const Metric<Source>& metric : metrics) {
    table[metric.key] = {{"unit", metric.unit}, {"text", metric.definition}};
  }
  return table;
}

Json glossary() {
  return {{"run", definitions(run_metrics())},
          {"cost", definitions(cost_metrics())},
          {"waterfall", definitions(waterfall_metrics())},
          {"collectives", definitions(collectives_metrics())},
          {"layer", definitions(layer_metrics())},
          {"memory", definitions(memory_metrics())},
          {"die", definitions(die_metrics())},
          {"tensor", definitions(tensor_metrics())},
          {"schedule", definitions(job_metrics())}};
}

}  // namespace

std::string format_run_page(const Result& result) {
  Result totals = result;
  totals.layers.clear();
  totals.groups.clear();  // The page adds up its layers.
  const auto [work, hardware] = describe_run(result);
  const TextRow error = accuracy_row(result.accuracy);
  const Json data{
      {"result", result_document(totals)},
      {"layers", layer_columns(result.layers)},
      {"to_fit", result.memory.fits ? choices_sentence(result.chosen, result.setup.memory)
                                    : nearest_fit_sentence(result.memory)},
      {"accuracy", fmt::format("{} {}, {}", error[0], error[1], error[2])},
      {"what_ran", work + "; " + hardware},
      {"operations", result.setup.operations()},
      {"memory_name", result.setup.memory},
      {"glossary", glossary()}};
  return format_page(fmt::format("{} on {}", result.workload_name, result.chip_name),
                     data.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace),
                     {"run_figures.js", "run_charts.js", "run_layers.js", "run.js"});
}

}  // namespace tpusim
