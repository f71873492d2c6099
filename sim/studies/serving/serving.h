// Serving a language model: the prefill of a prompt, and then decoding with a growing KV cache.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/driver/option_table.h"
#include "sim/result/metrics.h"

namespace tpusim {

struct ServingRequest {
  /// The tokens in each example's prompt, and the tokens to generate for it.
  int64_t prompt = 1;
  int64_t generate = 1;
  /// The price of one device for an hour.
  std::optional<double> price;
  /// For a sweep: every simulated step takes its account of time, so that `Serving::total` has one,
  /// and the largest batch is not sought.
  bool is_swept = false;
};

/// An option that serving has and a run does not.
struct ServingOption {
  std::string_view name;
  std::string_view help;
  int64_t ServingRequest::*tokens;
};

inline constexpr std::array kServingOptions{
    ServingOption{"prompt", "tokens in each example's prompt", &ServingRequest::prompt},
    ServingOption{"generate", "tokens to generate for each", &ServingRequest::generate}};

/// Returns nullptr if there is no such option.
const ServingOption* find_serving_option(std::string_view name);

/// Whether an option of a run also applies to serving.
bool applies_to_serving(std::string_view option);

struct Serving {
  ServingRequest request;
  Result prefill;
  /// The last decoding step, which has the longest KV cache.
  Result last_step;
  /// The mean time of a decoding step.
  double seconds_per_token = 0;
  /// The cost of a whole request, on one device: the prefill and all decoding steps.
  Cost total;
  /// The memory of the prefill or of the last step, whichever has the higher peak.
  MemoryResult memory;
  /// The largest batch that fits. Not set if memory sets no limit.
  std::optional<int64_t> max_batch;
  std::optional<Price> price;

  /// The tokens generated on all devices, over the time of prefill and decoding together.
  [[nodiscard]] double tokens_per_second() const;
  /// The cost of generating a million tokens. NaN without a price, or if the model does not fit.
  [[nodiscard]] double cost_per_million_tokens() const;
};

/// Edits a decoder's graph so that it computes logits only for the last token of each example.
void keep_last_logits(Graph& graph);

/// The graph of the request's prefill, for step 0, or of a later step. Throws InputError.
Graph load_serving_step(const RunOptions& options, const ServingRequest& request, int64_t step);

/// Simulates the prefill and a sample of the decoding steps. Throws InputError.
Serving serve(const ChipConfig& chip, RunOptions options, const ServingRequest& request,
              const std::function<void(double)>& progress = {});

/// Serves a request whose options include `prompt`, `generate` and perhaps `price`. The last step
/// also carries the prefill's warnings.
Serving serve(RunRequest run, const std::function<void(double)>& progress = {});

std::string format_serving(const Serving& serving);

/// The last step's Result, with the memory of the whole request.
Result serving_result(const Serving& serving);

/// The figures under `serving` that are not options.
Metrics<Serving> serving_metrics();

/// The keys that `serving` adds to the JSON of serving_result().
std::vector<Setting> serving_figures(const Serving& serving);

}  // namespace tpusim
