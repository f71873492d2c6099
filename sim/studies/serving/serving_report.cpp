// The figures of `serving`, for the terminal, for JSON and for its page.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "sim/report/html/page.h"
#include "sim/report/json.h"
#include "sim/report/summary.h"
#include "sim/result/limit.h"
#include "sim/result/verdict.h"
#include "sim/studies/serving/serving.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

template <typename Number>
SettingValue or_unknown(const std::optional<Number>& number) {
  return number ? SettingValue(*number) : SettingValue(kUnknown);
}

std::string format_requests(double rate) { return format_real(rate) + " requests/s"; }

std::string describe_load(const Serving& serving) {
  const ServerLoad& load = serving.load.value();
  const std::string count = counted(serving.run.requests, "request");
  if (const std::optional<int64_t>& concurrency = serving.request.concurrency) {
    return fmt::format("{}, {} in flight", count, format_count(*concurrency));
  }
  if (load.rate) {
    return fmt::format("{} at {} a second", count, format_real(*load.rate));
  }
  return count + (!load.max_rate
                      ? " at once"
                      : (load.max_rate > 0 ? " at the highest rate" : " at a light load"));
}

std::string describe_targets(const ServingRequest& request) {
  std::vector<std::string> parts;
  for (const auto& [target, name] :
       {std::pair(request.max_first_token, "first"), {request.max_per_token, "later"}}) {
    if (target) {
      parts.push_back(
          fmt::format("{} {}", name, format_duration(target->real() / kPicosecondsPerSecond)));
    }
  }
  return fmt::format("99% within: {}", fmt::join(parts, ", "));
}

std::vector<TextRow> target_rows(const Serving& serving) {
  std::vector<TextRow> rows;
  if (const std::optional<double> rate = serving.load ? serving.load->max_rate : std::nullopt) {
    rows.push_back({"Highest rate", *rate > 0 ? format_requests(*rate) : "none keeps to it",
                    describe_targets(serving.request)});
  }
  if (const std::optional<int64_t> devices = serving.devices_needed()) {
    rows.push_back(
        {"Devices needed", format_count(*devices),
         "for the load, within that" +
             (serving.price ? fmt::format("; {} an hour",
                                          format_real(serving.price->per_hour * real(*devices)))
                            : "")});
  }
  return rows;
}

std::vector<TextRow> speed_rows(const Serving& serving) {
  const ServerRun& run = serving.run;
  const auto note = [&](const Latencies& latency, const Result& step) {
    return serving.load
               ? fmt::format("mean; median {}, 99% within {}", format_duration(latency.median),
                             format_duration(latency.p99))
               : fmt::format("limited by {}", describe_bound(step.total, step.setup.memory));
  };
  std::vector<TextRow> rows = target_rows(serving);
  rows.insert(rows.end(), {{"First token", format_duration(run.first_token.mean),
                            note(run.first_token, serving.prefill)},
                           {"Each later token", format_duration(run.per_token.mean),
                            note(run.per_token, serving.last_step)},
                           {"Throughput", format_real(serving.tokens_per_second()) + " tokens/s",
                            serving.load ? "generated on all devices; " +
                                               format_requests(real(run.requests) / run.seconds)
                                         : "generated on all devices, prefill included"},
                           {"A million tokens",
                            serving.price ? format_real(serving.cost_per_million_tokens()) : "-",
                            serving.price ? describe_price(*serving.price)
                                          : "give --price, of one device for an hour"}});
  if (serving.load) {
    rows.push_back({"Mean batch", format_real(run.batch),
                    "decoding is limited by " +
                        describe_bound(serving.last_step.total, serving.last_step.setup.memory)});
  }
  if (run.preemptions > 0) {
    rows.push_back(
        {"Preempted", format_count(run.preemptions), "times, when the KV cache ran out"});
  }
  return rows;
}

std::vector<TextRow> memory_rows(const Serving& serving) {
  const MemoryResult& memory = serving.memory;
  const MemoryResult& of_cache = serving.load ? memory : serving.last_step.memory;
  return {{"Memory", format_size(memory.peak_bytes),
           fmt::format("{} {} {}; {} {}", memory.fits ? "fits" : "exceeds",
                       format_size(memory.capacity_bytes), serving.prefill.setup.memory,
                       serving.load ? "a cache of up to" : "the cache ends at",
                       format_size(of_cache.by_category[MemoryCategory::KvCache]))},
          {"Largest batch", serving.max_batch ? format_count(*serving.max_batch) : "any",
           serving.max_batch == 0 ? "none fits; try --weights int8, or --mesh tp=8"
                                  : (serving.load ? "mean requests that the cache has room for"
                                                  : "for both prefill and decoding")}};
}

/// Says that the server cannot start, or that its queue grows without end. Otherwise empty.
std::string alarm_sentence(const Serving& serving) {
  if (!serving.memory.fits) {
    return does_not_fit_sentence(serving.memory, serving.prefill.setup.memory) +
           (serving.load ? "\nThat is the server's share of the memory, which --memory-share sets."
                         : "");
  }
  const std::optional<ServerLoad>& load = serving.load;
  return load && load->rate > load->saturation
             ? fmt::format("OVERLOADED: it ends at most {}, so waits grow with --count.",
                           format_requests(load->saturation.value_or(0)))
             : "";
}

std::string serving_title(const Serving& serving) {
  const Result& prefill = serving.prefill;
  const bool is_loaded = serving.load && serving.memory.fits;
  return fmt::format("{} on {}, {}, {} attention",
                     elide(prefill.workload_name, is_loaded ? 20 : 28),
                     elide(prefill.chip_name, 18),
                     is_loaded ? describe_load(serving) : "batch " + format_count(prefill.batch),
                     prefill.attention.empty() ? "no" : prefill.attention);
}

}  // namespace

std::string format_serving(const Serving& serving) {
  const Result& prefill = serving.prefill;
  // A server that cannot start has no latency, throughput or price.
  std::vector<TextRow> rows = serving.memory.fits ? speed_rows(serving) : std::vector<TextRow>();
  std::ranges::move(memory_rows(serving), std::back_inserter(rows));
  if (serving.memory.fits) {
    rows.push_back(accuracy_row(serving.last_step.accuracy));
    // Those measurements are of single steps, and a whole server's error is larger.
    rows.back()[0] = serving.load ? "A step's error" : rows.back()[0];
  }
  if (prefill.mesh.devices() > 1) {
    rows.push_back({"Devices", format_count(prefill.mesh.devices()),
                    format_mesh(prefill.mesh) + "; memory is that of one"});
  }
  const std::string alarm = alarm_sentence(serving);
  const std::string choices = choices_sentence(serving.last_step.chosen, prefill.setup.memory);
  return fmt::format(
      "{}{}\n{} tokens of prompt, and {} generated{}; {}{}\n{}\n\n{}",
      alarm.empty() ? "" : alarm + "\n", serving_title(serving),
      format_count(serving.request.prompt.value_or(0)),
      format_count(serving.request.generate.value_or(0)),
      serving.request.requests ? " on average" : "", prefill.setup.precision,
      prefill.setup.weights.empty() ? "" : ", " + prefill.setup.weights + " weights",
      describe_run(prefill).second + (choices.empty() ? "" : "\n" + choices),
      format_text_table(std::move(rows), "<<<") + format_meshes(serving.last_step.meshes));
}

std::string format_serving_page(const Serving& serving) {
  if (!serving.load || !serving.request.plots_load) {
    return "";
  }
  const auto latency = [](const Latencies& one) {
    return fmt::format(R"({{"mean": {}, "median": {}, "p99": {}}})", one.mean, one.median, one.p99);
  };
  const auto target = [](std::optional<Picoseconds> time) {
    return time ? fmt::to_string(time->real() / kPicosecondsPerSecond) : "null";
  };
  std::vector<std::string> points;
  for (const auto& [rate, run] : serving.load->curve) {
    points.push_back(fmt::format(
        R"({{"rate": {}, "tokens_per_second": {}, "batch": {}, "first_token": {}, "per_token": {}}})",
        rate, real(run.tokens) / run.seconds, run.batch, latency(run.first_token),
        latency(run.per_token)));
  }
  const std::string data = fmt::format(
      R"({{"alarm": {}, "targets": {{"first_token": {}, "per_token": {}}}, "curve": [{}], "result": {}}})",
      json_string(alarm_sentence(serving)), target(serving.request.max_first_token),
      target(serving.request.max_per_token), fmt::join(points, ", "),
      format_json(serving.last_step.chip, serving_figures(serving)));
  return format_page(serving_title(serving), data, {"serving.js"});
}

Result serving_result(const Serving& serving) {
  Result result = serving.last_step;
  result.memory = serving.memory;
  return result;
}

Metrics<Serving> serving_metrics() {
  // A server that does not fit is not run, so it has no figures.
  const auto of_run = [](auto get) {
    return [get](const Serving& serving) {
      return serving.run.requests > 0 ? plain(std::invoke(get, serving.run)) : plain(kUnknown);
    };
  };
  const auto latency = [&](Latencies ServerRun::*which, double Latencies::*figure) {
    return of_run([=](const ServerRun& run) { return run.*which.*figure; });
  };
  constexpr auto kFirst = &ServerRun::first_token;
  constexpr auto kLater = &ServerRun::per_token;
  static const std::vector<Metric<Serving>> table{
      {"serving.first_token_seconds", "s",
       "the mean time from a request's arrival to its first token",
       latency(kFirst, &Latencies::mean)},
      {"serving.seconds_per_token", "s", "the mean time between two tokens of a request",
       latency(kLater, &Latencies::mean)},
      {"serving.seconds", "s", "the time from the first request's arrival to the last token",
       of_run(&ServerRun::seconds)},
      {"serving.tokens_per_second", "tokens/s",
       "the tokens generated on all devices, divided by `serving.seconds`",
       field(&Serving::tokens_per_second)},
      {"serving.watts", "W", "the mean power of one device during `serving.seconds`",
       field(&Serving::watts)},
      {"serving.cost_per_million_tokens", "currency",
       "the cost of a million tokens, if one device costs `price`, or else the chip's price, for "
       "an hour",
       field(&Serving::cost_per_million_tokens)},
      {"serving.first_token_median_seconds", "s", "the median time to the first token",
       latency(kFirst, &Latencies::median)},
      {"serving.first_token_p99_seconds", "s", "the time within which 99% of first tokens come",
       latency(kFirst, &Latencies::p99)},
      {"serving.per_token_median_seconds", "s", "the median time between two tokens",
       latency(kLater, &Latencies::median)},
      {"serving.per_token_p99_seconds", "s",
       "the time within which 99% of later tokens follow the one before",
       latency(kLater, &Latencies::p99)},
      {"serving.request_seconds", "s", "the mean time from a request's arrival to its last token",
       of_run(&ServerRun::request_seconds)},
      {"serving.requests_per_second", "1/s",
       "the requests completed on all devices, divided by `serving.seconds`",
       of_run([](const ServerRun& run) { return real(run.requests) / run.seconds; })},
      {"serving.mean_batch", "requests", "the mean number of requests in a step of one replica",
       of_run(&ServerRun::batch)},
      {"serving.preemptions", "", "how often a request lost its KV cache to older ones",
       of_run(&ServerRun::preemptions)},
      {"serving.max_rate", "1/s",
       "the highest rate of requests that keeps to the targets, or 0 if none does",
       [](const Serving& serving) {
         return or_unknown(serving.load ? serving.load->max_rate : std::nullopt);
       }},
      {"serving.devices_needed", "",
       "the devices, in copies of this mesh without its `dp`, that take the given rate within the "
       "targets",
       [](const Serving& serving) { return or_unknown(serving.devices_needed()); }},
  };
  return table;
}

std::vector<Setting> serving_figures(const Serving& serving) {
  std::vector<Setting> figures{{"memory.max_batch", or_unknown(serving.max_batch)}};
  ServingRequest request = serving.request;
  if (serving.load && serving.memory.fits) {
    request.count = serving.run.requests;
  }
  for (const ServingOption& option : serving_options()) {
    if (std::optional<SettingValue> value = option.print(request)) {
      figures.push_back({fmt::format("serving.{}", option.name), std::move(*value)});
      std::ranges::replace(figures.back().key, '-', '_');
    }
  }
  for (const Metric<Serving>& metric : serving_metrics()) {
    figures.push_back({metric.key, metric.get(serving)});
  }
  return figures;
}

}  // namespace tpusim
