#include "sim/studies/serving/serving_request.h"

#include <algorithm>

#include "sim/support/error.h"

namespace tpusim {
namespace {

using Printed = std::optional<SettingValue>;

template <auto Field, int64_t Max = kMaxInteger, int64_t Kilo = 1024>
constexpr ServingOption count(std::string_view name, std::string_view help) {
  return {name, "N", help,
          [](const std::string& text, const std::string& place, ServingRequest& request) {
            request.*Field = parse_count(text, place, 1, Max, Kilo);
          },
          [](const ServingRequest& request) -> Printed { return request.*Field; }};
}

template <auto Field, int64_t Max>
constexpr ServingOption amount(std::string_view name, std::string_view help) {
  return {name, "X", help,
          [](const std::string& text, const std::string& place, ServingRequest& request) {
            request.*Field = parse_amount(text, place, 1e-6, Max);
          },
          [](const ServingRequest& request) -> Printed { return request.*Field; }};
}

template <auto Field>
constexpr ServingOption target(std::string_view name, std::string_view help) {
  return {name, "T", help,
          [](const std::string& text, const std::string& place, ServingRequest& request) {
            request.*Field = parse_duration(text, place);
          },
          [](const ServingRequest& request) { return print_duration(request.*Field); }};
}

constexpr std::array kServingOptions{
    count<&ServingRequest::prompt>("prompt", "tokens in each request's prompt"),
    count<&ServingRequest::generate>("generate", "tokens to generate for each"),
    amount<&ServingRequest::rate, 1'000'000'000>(
        "rate", "requests a second, on all devices, which arrive at random"),
    count<&ServingRequest::concurrency, kMaxRequests>(
        "concurrency", "requests that are kept in flight, on all devices"),
    count<&ServingRequest::count, kMaxRequests, 1000>(
        "count", "requests in all (default: up to 20,000 for each replica, or those of the file)"),
    ServingOption{"requests", kFilePlaceholder,
                  "a CSV trace of requests, as Azure, BurstGPT and Vidur write them",
                  [](const std::string& text, const std::string& /*place*/,
                     ServingRequest& request) { request.requests = text; },
                  [](const ServingRequest& request) -> Printed { return request.requests; }},
    count<&ServingRequest::prefill_tokens, 1 << 24>(
        "prefill-tokens", "the most tokens in a step of the server (default: 2048)"),
    amount<&ServingRequest::memory_share, 1>(
        "memory-share",
        "the share of HBM that the server takes, for its weights and its KV cache (default: 0.9)"),
    target<&ServingRequest::max_first_token>(
        "max-first-token",
        "find the highest rate at which 99% of first tokens come within T, such as 500ms"),
    target<&ServingRequest::max_per_token>("max-per-token", "the same for the time between tokens"),
};

/// Removes an option from the request, and returns its value as text.
std::optional<std::string> take_option(RunRequest& run, std::string_view name) {
  const auto found = std::ranges::find(run.options, name, &Setting::key);
  if (found == run.options.end()) {
    return std::nullopt;
  }
  std::string text = setting_text(found->value);
  run.options.erase(found);
  return text;
}

constexpr auto kSharedOptions = std::to_array<std::string_view>(
    {"batch", "dim", "precision", "matmul-precision", "compiler", "weights", "kv-cache",
     "attention", "sparsity", "capacity-factor", "replicas", "mesh", "slices", "price"});

}  // namespace

std::span<const ServingOption> serving_options() { return kServingOptions; }

const ServingOption* find_serving_option(std::string_view name) {
  const auto* option = std::ranges::find(kServingOptions, name, &ServingOption::name);
  return option == kServingOptions.end() ? nullptr : option;
}

bool applies_to_serving(std::string_view option) {
  return std::ranges::count(kSharedOptions, option) > 0;
}

void check_serving(const ServingRequest& request, std::string_view prefix) {
  const auto is_set = [&](std::string_view name) {
    return find_serving_option(name)->print(request).has_value();
  };
  for (const char* name : {"prompt", "generate"}) {
    require(request.requests || is_set(name),
            "serving needs the option {0}{1}; for example, give {0}prompt 1024 and {0}generate "
            "256, or a trace as {0}requests",
            prefix, name);
    require(!request.requests || !is_set(name),
            "the trace of {0}requests gives each request's tokens; leave {0}{1} out", prefix, name);
  }
  require(!request.rate || !request.concurrency,
          "{0}rate and {0}concurrency are two kinds of load; give only one", prefix);
  for (const char* name : {"count", "prefill-tokens", "memory-share"}) {
    require(
        request.has_load() || !is_set(name),
        "{0}{1} has no effect without a load; add {0}rate or {0}concurrency, or leave {0}{1} out",
        prefix, name);
  }
  require(request.has_load() || !request.plots_load,
          "the page plots a server under load; add {0}rate or {0}concurrency, or save the result "
          "of {0}json",
          prefix);
}

ServingRequest take_serving_request(RunRequest& run) {
  ServingRequest request;
  for (const ServingOption& option : kServingOptions) {
    if (const std::optional<std::string> text = take_option(run, option.name)) {
      option.parse(*text, fmt::format("--{}", option.name), request);
    }
  }
  // --price is taken out of the run's options, since for an ordinary run it requires --examples,
  // which serving does not have.
  if (const std::optional<std::string> price = take_option(run, "price")) {
    RunOptions priced;
    find_option("price")->parse(*price, "--price", priced);
    request.price = priced.job.price;
  }
  return request;
}

}  // namespace tpusim
