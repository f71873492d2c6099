// Serving a language model: the prefill of a prompt, and then decoding with a growing KV cache.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/driver/option_table.h"
#include "sim/result/result.h"

namespace tpusim {

struct ServingRequest {
  /// The tokens in each example's prompt, and the tokens to generate for it.
  int64_t prompt = 1;
  int64_t generate = 1;
  /// The price of one device for an hour.
  std::optional<double> price;
};

struct Serving {
  ServingRequest request;
  Result prefill;
  /// The last decoding step, which has the longest KV cache.
  Result last_step;
  /// The mean time of a decoding step.
  double seconds_per_token = 0;
  /// The time of a whole request: the prefill and all decoding steps.
  double seconds = 0;
  /// The memory of the prefill or of the last step, whichever has the higher peak.
  MemoryResult memory;
  /// The largest batch that fits. Not set if memory sets no limit.
  std::optional<int64_t> max_batch;

  /// The tokens generated on all devices, over the time of prefill and decoding together.
  [[nodiscard]] double tokens_per_second() const;
  /// The cost of generating a million tokens. NaN without a price, or if the model does not fit.
  [[nodiscard]] double cost_per_million_tokens() const;
};

/// Edits a decoder's graph so that it computes logits only for the last token of each example.
void keep_last_logits(Graph& graph);

/// Simulates the prefill and a sample of the decoding steps. Throws InputError.
Serving serve(const ChipConfig& chip, RunOptions options, const ServingRequest& request,
              const std::function<void(double)>& progress = {});

/// Serves a request whose options include `prompt`, `generate` and perhaps `price`. The last step
/// also carries the prefill's warnings.
Serving serve(RunRequest run, const std::function<void(double)>& progress = {});

std::string format_serving(const Serving& serving);

/// The last step's Result, with the memory of the whole request.
Result serving_result(const Serving& serving);

/// The keys that `serving` adds to the JSON of serving_result().
std::vector<Setting> serving_figures(const Serving& serving);

}  // namespace tpusim
