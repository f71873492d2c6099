#include "sim/studies/serving/serving.h"

#include <algorithm>

#include "sim/support/error.h"

namespace tpusim {
namespace {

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
     "attention", "sparsity", "replicas", "mesh", "slices", "price"});

}  // namespace

const ServingOption* find_serving_option(std::string_view name) {
  const auto* option = std::ranges::find(kServingOptions, name, &ServingOption::name);
  return option == kServingOptions.end() ? nullptr : option;
}

bool applies_to_serving(std::string_view option) {
  return std::ranges::count(kSharedOptions, option) > 0;
}

Serving serve(RunRequest run, const std::function<void(double)>& progress) {
  ServingRequest request;
  for (const ServingOption& option : kServingOptions) {
    const std::optional<std::string> text = take_option(run, option.name);
    if (!text) {
      refuse("missing --{} N; for example, give --prompt 1024 --generate 256", option.name);
    }
    request.*option.tokens = parse_count(*text, fmt::format("--{}", option.name), 1);
  }
  // --price is taken out of the run's options, since for an ordinary run it requires --examples,
  // which serving does not have.
  if (const std::optional<std::string> price = take_option(run, "price")) {
    RunOptions priced;
    find_option("price")->parse(*price, "--price", priced);
    request.price = priced.job.price;
  }
  const RunOptions options = requested_options(run);
  Serving serving = serve(requested_chip(run), options, request, progress);
  std::vector<std::string>& warnings = serving.last_step.warnings;
  for (const std::string& warning : serving.prefill.warnings) {
    if (std::ranges::count(warnings, warning) == 0) {
      warnings.push_back(warning);
    }
  }
  return serving;
}

}  // namespace tpusim
