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

int64_t take_tokens(RunRequest& run, const std::string& name) {
  const std::optional<std::string> text = take_option(run, name);
  require(text.has_value(), "missing --{} N; for example, give --prompt 1024 --generate 256", name);
  return parse_count(*text, "--" + name, 1);
}

}  // namespace

Serving serve(RunRequest run, const std::function<void(double)>& progress) {
  ServingRequest request{take_tokens(run, "prompt"), take_tokens(run, "generate")};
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
