#include <fmt/format.h>
#include <algorithm>
#include <limits>
#include "sim/report/summary.h"
#include "sim/result/limit.h"
#include "sim/result/verdict.h"
#include "sim/studies/serving/serving.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {

std::string format_serving(const Serving& serving) {
  const Result& prefill = serving.prefill;
  const MemoryResult& memory = serving.memory;
  const auto limit = [](const Result& result) {
    return fmt::format("limited by {}", describe_bound(result.total, result.setup.memory));
  };
  std::vector<TextRow> rows{
      {"First token", format_duration(prefill.total.seconds), limit(prefill)},
      {"Each later token", format_duration(serving.seconds_per_token), limit(serving.last_step)},
      {"Throughput", format_real(serving.tokens_per_second()) + " tokens/s",
       "generated on all devices, prefill included"},
      {"A million tokens", serving.price ? format_real(serving.cost_per_million_tokens()) : "-",
       serving.price ? describe_price(*serving.price) : "give --price, of one device for an hour"},
      {"Memory", format_size(memory.peak_bytes),
       fmt::format("{} {} {}; the cache ends at {}", memory.fits ? "fits" : "exceeds",
                   format_size(memory.capacity_bytes), prefill.setup.memory,
                   format_size(serving.last_step.memory.by_category[MemoryCategory::KvCache]))},
      {"Largest batch", serving.max_batch ? format_count(*serving.max_batch) : "any",
       serving.max_batch == 0 ? "none fits; try --weights int8, or --mesh tp=8"
                              : "for both prefill and decoding"}};
  if (!memory.fits) {
    // A server that cannot start has no latency, throughput or price.
    rows.erase(rows.begin(),
               std::ranges::find(rows, "Memory", [](const TextRow& row) { return row[0]; }));
  }
  if (memory.fits) {
    rows.push_back(accuracy_row(serving.last_step.accuracy));
  }
  if (prefill.mesh.devices() > 1) {
    rows.push_back({"Devices", format_count(prefill.mesh.devices()),
                    format_mesh(prefill.mesh) + "; memory is that of one"});
  }
  const std::string choices = choices_sentence(serving.last_step.chosen, prefill.setup.memory);
  return fmt::format(
      "{}{} on {}, batch {}, {} attention\n{} tokens of prompt, and {} generated; {}{}\n{}\n\n{}",
      memory.fits ? "" : does_not_fit_sentence(memory, prefill.setup.memory) + "\n",
      elide(prefill.workload_name, 28), elide(prefill.chip_name, 18), format_count(prefill.batch),
      prefill.attention.empty() ? "no" : prefill.attention, format_count(serving.request.prompt),
      format_count(serving.request.generate), prefill.setup.precision,
      prefill.setup.weights.empty() ? "" : ", " + prefill.setup.weights + " weights",
      describe_run(prefill).second + (choices.empty() ? "" : "\n" + choices),
      format_text_table(std::move(rows), "<<<") + format_meshes(serving.last_step.meshes));
}

Result serving_result(const Serving& serving) {
  Result result = serving.last_step;
  result.memory = serving.memory;
  return result;
}

Metrics<Serving> serving_metrics() {
  static const std::vector<Metric<Serving>> table{
      {"serving.first_token_seconds", "s", "the prefill, which gives the first token",
       [](const Serving& serving) { return plain(serving.prefill.total.seconds); }},
      {"serving.seconds_per_token", "s", "the mean step of decoding",
       field(&Serving::seconds_per_token)},
      {"serving.seconds", "s", "the prefill and all steps of decoding",
       [](const Serving& serving) { return plain(serving.total.seconds); }},
      {"serving.tokens_per_second", "tokens/s", "generated on all devices, over that whole time",
       field(&Serving::tokens_per_second)},
      {"serving.watts", "W", "the mean power of one device over that whole time",
       [](const Serving& serving) { return plain(serving.total.watts); }},
      {"serving.cost_per_million_tokens", "currency",
       "at `price`, or else the chip's price, for one device for an hour",
       field(&Serving::cost_per_million_tokens)},
  };
  return table;
}

std::vector<Setting> serving_figures(const Serving& serving) {
  SettingValue max_batch = std::numeric_limits<double>::quiet_NaN();
  if (serving.max_batch) {
    max_batch = *serving.max_batch;
  }
  std::vector<Setting> figures{{"memory.max_batch", max_batch}};
  for (const ServingOption& option : kServingOptions) {
    figures.push_back({fmt::format("serving.{}", option.name), serving.request.*option.tokens});
  }
  for (const Metric<Serving>& metric : serving_metrics()) {
    figures.push_back({metric.key, metric.get(serving)});
  }
  return figures;
}

}  // namespace tpusim
