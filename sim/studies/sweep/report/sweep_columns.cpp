#include "sim/studies/sweep/report/sweep_columns.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "sim/result/verdict.h"
#include "sim/studies/serving/serving.h"

namespace tpusim {
namespace {

double total_joules(const Result& result) {
  return result.total.energy_joules + result.total.static_energy_joules;
}

/// One device's share of a rate that its whole replica achieves.
double of_one_device(const Result& result, double rate) {
  return rate * real(result.mesh.replicas()) / real(result.mesh.devices());
}

double per_joule(const Result& result, double rate) {
  return result.total.watts > 0 ? of_one_device(result, rate) / result.total.watts : 0;
}

std::vector<Metric<Result>> make_sweep_metrics() {
  std::vector<Metric<Result>> table;
  for (const Metric<Cost>& metric : cost_metrics()) {
    table.push_back({metric.key, metric.unit, metric.definition,
                     [&metric](const Result& result) { return metric.get(result.total); }});
  }
  table.push_back({"examples_in_batch", "examples",
                   "the batch of one replica, which `batch: max` finds", field(&Result::batch)});
  for (const Metric<JobEstimate>& metric : job_metrics()) {
    if (metric.key == "epoch_seconds" || metric.key == "total_seconds" || metric.key == "cost") {
      table.push_back({"schedule." + metric.key, metric.unit, metric.definition,
                       [&metric](const Result& result) {
                         return result.job ? metric.get(*result.job) : std::nan("");
                       }});
    }
  }
  table.push_back({"limit", "",
                   "what limits the job: the input pipeline, a memory that it does not fit in, or "
                   "else `bound` in words",
                   [](const Result& result) { return plain(describe_limit(result)); }});
  table.insert(
      table.end(),
      {*std::ranges::find(run_metrics(), "examples_per_second", &Metric<Result>::key),
       {"examples_per_joule", "1/J",
        "the examples processed, divided by the total energy of the devices that work on them",
        [](const Result& result) { return plain(per_joule(result, result.examples_per_second)); }},
       {"tokens_per_joule", "1/J",
        "the tokens processed, divided by the total energy of the devices that work on them",
        [](const Result& result) { return plain(per_joule(result, result.tokens_per_second)); }},
       {"examples_per_second_per_mm2", "1/s/mm2",
        "`examples_per_second` divided by the area of the devices that work on those examples",
        [](const Result& result) {
          return plain(of_one_device(result, result.examples_per_second) / result.die.total_mm2());
        }},
       {"tflops_per_mm2", "TFLOP/s/mm2",
        "the throughput for each mm2: `flops_per_second` / `area_mm2` / 10^12",
        [](const Result& result) {
          return plain(result.total.flops_per_second / 1e12 / result.die.total_mm2());
        }},
       {"energy_delay", "J s", "the energy-delay product: `total_energy_joules` x `seconds`",
        [](const Result& result) { return plain(total_joules(result) * result.total.seconds); }},
       *std::ranges::find(run_metrics(), "accuracy.mean_error", &Metric<Result>::key),
       {"reticles", "reticles",
        "`area_mm2` divided by the area of the largest die that can be made",
        [](const Result& result) { return plain(result.die.reticles()); }},
       {"pes", "PEs", "the number of processing elements in all MXUs",
        [](const Result& result) { return plain(result.die.pes); }},
       {"area_mm2", "mm2", "the estimated area of one device",
        [](const Result& result) { return plain(result.die.total_mm2()); }},
       *std::ranges::find(run_metrics(), "tokens_per_second", &Metric<Result>::key),
       {"peak_bytes", "bytes", "the most bytes that HBM holds at once",
        [](const Result& result) { return plain(result.memory.peak_bytes); }},
       {"total_energy_joules", "J", "an estimate of the energy, dynamic and static together",
        [](const Result& result) { return plain(total_joules(result)); }}});
  return table;
}

}  // namespace

Metrics<Result> sweep_metrics() {
  static const std::vector<Metric<Result>> table = make_sweep_metrics();
  return table;
}

std::vector<SweepColumn> sweep_columns(bool serves) {
  std::vector<SweepColumn> columns;
  const auto add = [&](const auto& metrics) {
    for (const auto& metric : metrics) {
      columns.push_back({metric.key, metric.unit, metric.definition});
    }
  };
  add(sweep_metrics());
  if (serves) {
    add(serving_metrics());
  }
  return columns;
}

double SweepLimit::excess(double value) const {
  const auto over = [](double high, double low) {
    if (!std::isfinite(high - low)) {
      return high > low ? 1.0 : -1.0;
    }
    return high == low ? 0 : (high - low) / (std::abs(high) + std::abs(low));
  };
  return std::max(over(value, max), over(min, value));
}

double mean_of_column(std::span<const double> values, bool is_geometric) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (!std::isnan(value)) {
      sum += is_geometric ? std::log(value) : value;
      ++count;
    }
  }
  if (count == 0) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  return is_geometric ? std::exp(sum / count) : sum / count;
}

}  // namespace tpusim
