// What is asked of `serving`, beside the options of a run.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sim/driver/option_table.h"
#include "sim/studies/serving/requests.h"

namespace tpusim {

struct ServingRequest {
  /// The tokens in each request's prompt, and the tokens to generate for it.
  std::optional<int64_t> prompt;
  std::optional<int64_t> generate;
  /// The requests that arrive a second, or that are kept in flight, on all devices together.
  std::optional<double> rate;
  std::optional<int64_t> concurrency;
  std::optional<int64_t> count;
  /// The path of a trace of requests.
  std::optional<std::string> requests;
  /// The trace's requests. serve() reads them once, since the path may be a pipe.
  std::shared_ptr<const RequestList> trace;
  std::optional<int64_t> prefill_tokens;
  std::optional<double> memory_share;
  /// The targets for the 99th percentiles.
  std::optional<Picoseconds> max_first_token;
  std::optional<Picoseconds> max_per_token;
  /// The price of one device for an hour.
  std::optional<double> price;
  /// For a sweep: every simulated step takes its account of time, so that `Serving::total` has one,
  /// and the largest batch is not sought.
  bool is_swept = false;
  /// Whether to simulate the server at a range of rates too, for its page.
  bool plots_load = false;

  [[nodiscard]] bool has_targets() const { return max_first_token || max_per_token; }
  /// Whether a server is simulated, and not one batch whose requests start together.
  [[nodiscard]] bool has_load() const { return rate || concurrency || requests || has_targets(); }
};

/// An option that serving has and a run does not. The members are as those of Option.
struct ServingOption {
  std::string_view name;
  std::string_view placeholder;
  std::string_view help;
  void (*parse)(const std::string& text, const std::string& place, ServingRequest& request);
  std::optional<SettingValue> (*print)(const ServingRequest& request);
};

std::span<const ServingOption> serving_options();

/// Returns nullptr if there is no such option.
const ServingOption* find_serving_option(std::string_view name);

/// Whether an option of a run also applies to serving.
bool applies_to_serving(std::string_view option);

/// Throws InputError if options are missing, contradict each other or would have no effect.
/// `prefix` stands before each option's name in the message.
void check_serving(const ServingRequest& request, std::string_view prefix);

/// Moves the options of serving, and the price, out of a run's request. Throws InputError.
ServingRequest take_serving_request(RunRequest& run);

}  // namespace tpusim
