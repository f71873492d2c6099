// A prompt's prefill, and then decoding over the growing cache.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/driver/option_table.h"
#include "sim/result/result.h"

namespace tpusim {

struct ServingRequest {
  /// Tokens of each example.
  int64_t prompt = 1;
  int64_t generate = 1;
  /// Of one device for an hour.
  std::optional<double> price;
};

struct Serving {
  ServingRequest request;
  Result prefill;
  /// The last, which has the longest cache.
  Result last_step;
  /// The mean over the steps of decoding.
  double seconds_per_token = 0;
  /// For the whole of a request.
  double seconds = 0;
  /// Of the prefill or the last step, whichever holds more.
  MemoryResult memory;
  /// Not set if memory sets no limit.
  std::optional<int64_t> max_batch;

  /// Generated on all devices, over the time of prefill and decoding together.
  [[nodiscard]] double tokens_per_second() const;
  /// NaN without a price, or if the model does not fit.
  [[nodiscard]] double cost_per_million_tokens() const;
};

/// Leaves a decoder's logits to the last token of each example.
void keep_last_logits(Graph& graph);

/// Throws InputError.
Serving serve(const ChipConfig& chip, RunOptions options, const ServingRequest& request,
              const std::function<void(double)>& progress = {});

/// The same for a request whose options include `prompt`, `generate` and perhaps `price`. The last
/// step carries the warnings of the prefill too.
Serving serve(RunRequest run, const std::function<void(double)>& progress = {});

std::string format_serving(const Serving& serving);

/// The last step's Result, with the memory of the whole request.
Result serving_result(const Serving& serving);

/// The keys that `serving` adds to the JSON of that Result.
std::vector<Setting> serving_figures(const Serving& serving);

}  // namespace tpusim
