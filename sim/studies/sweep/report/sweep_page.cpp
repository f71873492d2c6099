#include "sim/studies/sweep/report/sweep_result.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sim/report/html/page.h"
#include "sim/result/metrics.h"
#include "sim/studies/sweep/report/sweep_analysis.h"

namespace tpusim {
namespace {

using nlohmann::json;

/// The page's data for one scope. A scope is one workload, or the means across all workloads.
json describe_scope(const SweepResult& sweep, const std::string& name,
                    const std::vector<Score>& scores) {
  json rows = json::array();
  for (const Score& score : scores) {
    rows.push_back({score.design, score.seconds, score.utilization, score.joules, score.area,
                    score.watts, score.pes, score.vmem_bytes, score.fits});
  }
  const std::vector<Score> within = within_limits(scores);
  json winners = json::array();
  for (const Winner& winner : find_winners(within, goals_of(sweep))) {
    winners.push_back({{"goal", winner.goal},
                       {"design", winner.score.design},
                       {"objective", winner.score.objective},
                       {"best_that_fits", winner.best_that_fits}});
  }
  json fronts = json::object();
  for (const Objective& cost : kSweepCosts) {
    if (!varies(scores, cost.figure)) {
      continue;
    }
    json& designs = fronts[std::string(cost.name)] = json::array();
    for (const Score& score : pareto_front(within, cost)) {
      designs.push_back(score.design);
    }
  }
  return {{"name", name}, {"scores", rows}, {"winners", winners}, {"fronts", fronts}};
}

json describe_scopes(const SweepResult& sweep) {
  const std::vector<std::vector<Score>> scores = score_workloads(sweep);
  json scopes = json::array();
  for (size_t i = 0; i < scores.size(); ++i) {
    scopes.push_back(describe_scope(sweep, sweep.workloads[i], scores[i]));
  }
  if (scores.size() > 1) {
    scopes.push_back(
        describe_scope(sweep, "all workloads (geometric means)", score_across(scores)));
  }
  return scopes;
}

json describe_metrics(const SweepResult& sweep) {
  json metrics = json::array();
  const std::vector<SweepColumn> table = sweep_columns(/*serves=*/true);
  for (const std::string& key : sweep.metrics) {
    const SweepColumn& metric = *std::ranges::find(table, key, &SweepColumn::key);
    metrics.push_back({{"key", key}, {"unit", metric.unit}, {"definition", metric.definition}});
  }
  return metrics;
}

json describe_point(const SweepResult& sweep, const SweepPoint& point) {
  json row{{"workload", point.workload}, {"values", point.values}};
  if (!point.error.empty()) {
    row["error"] = point.error;
    return row;
  }
  row["fits"] = point.fits;
  row["broken"] = sweep.broken_limits(point);
  json& figures = row["figures"];
  for (const SettingValue& figure : point.figures) {
    std::visit([&](const auto& value) { figures.emplace_back(value); }, figure);
  }
  return row;
}

}  // namespace

std::string format_sweep_page(const SweepResult& sweep) {
  json data{{"description", sweep.description},
            {"accuracy", describe_errors(sweep)},
            {"keys", sweep.keys},
            {"fixed", sweep.fixed},
            {"axes", json::array()},
            {"limits", json::array()},
            {"workloads", sweep.workloads},
            {"metrics", describe_metrics(sweep)},
            {"per_example", compares_per_example(sweep)},
            {"unlimited_bytes", static_cast<double>(kUnlimitedBytes.count())},
            {"scopes", describe_scopes(sweep)}};
  // The charts over the axes need every design, and a search has only some.
  if (sweep.search) {
    data["search"] = {{"column", sweep.search->column}, {"text", describe_search(sweep)}};
  } else {
    for (const SweepAxis& axis : sweep.axes) {
      data["axes"].push_back({{"keys", axis.keys}, {"steps", axis.steps}});
    }
  }
  for (const SweepLimit& limit : sweep.limits) {
    data["limits"].push_back(limit.text);
  }
  json& points = data["points"];
  for (const SweepPoint& point : sweep.points) {
    points.push_back(describe_point(sweep, point));
  }
  return format_page("Sweep report", data.dump(-1, ' ', false, json::error_handler_t::replace),
                     {"sweep.css", "sweep_data.js", "sweep_axes.js", "sweep.js"});
}

}  // namespace tpusim
