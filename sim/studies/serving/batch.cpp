#include "sim/studies/serving/batch.h"

#include <algorithm>
#include <array>

#include "sim/driver/simulate.h"
#include "sim/result/costing.h"
#include "sim/studies/fit/batch_search.h"
#include "sim/studies/serving/decoder.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// The number of decoding steps that are simulated. A step's time is nearly linear in the length of
/// the KV cache, so these few give the mean.
constexpr int64_t kStepsSimulated = 7;

/// The higher peak of the prefill and of the last step, or nothing if the workload refuses the
/// batch.
std::optional<Bytes> peak_at(int64_t batch, const ChipConfig& chip, RunOptions options,
                             int64_t prompt, int64_t last) {
  options.shapes.batch = batch;
  Bytes most;
  for (const int64_t step : {int64_t{0}, last}) {
    try {
      const RunOptions own = step_options(options, prompt, step);
      most = std::max(most, plan_only(load_decoder(own), chip, own).peak_bytes);
    } catch (const InputError&) {
      return std::nullopt;
    } catch (const std::overflow_error&) {
      return std::nullopt;
    }
  }
  return most;
}

}  // namespace

Serving serve_batch(const ChipConfig& chip, const RunOptions& options,
                    const ServingRequest& request, const std::function<void(double)>& progress) {
  const int64_t prompt = request.prompt.value_or(1);
  const int64_t generate = request.generate.value_or(1);
  const int64_t last = std::max<int64_t>(1, generate - 1);
  const int64_t gaps = std::min(last, kStepsSimulated) - 1;
  int64_t simulated = 0;
  const auto run = [&](int64_t step) {
    RunOptions own = step_options(options, prompt, step);
    // The steps between the first and the last are only timed.
    own.takes_account = request.is_swept || step == 0 || step == last;
    return simulate(load_decoder(own), chip, own,
                    {.progress = part_of(progress, simulated++, gaps + 2)});
  };
  Serving serving{.request = request,
                  .prefill = run(0),
                  .last_step = run(last),
                  .price = price_of(chip, request.price)};

  // A step that is not simulated counts as the nearest one that is.
  std::vector<std::pair<Cost, int64_t>> steps{{serving.last_step.total, 1}};
  for (int64_t gap = gaps, step = last; gap-- > 0;) {
    const int64_t earlier = 1 + mul_div(last - 1, gap, gaps);
    const int64_t between = step - earlier - 1;
    const int64_t nearer_later = (between + gap % 2) / 2;
    steps.back().second += nearer_later;
    steps.emplace_back(run(earlier).total, 1 + between - nearer_later);
    step = earlier;
  }
  const Cost decoding = sum_costs(steps);
  serving.total = sum_costs(std::array{std::pair(serving.prefill.total, int64_t{1}),
                                       std::pair(decoding, std::min<int64_t>(1, generate - 1))});
  const double first = serving.prefill.total.seconds;
  const int64_t requests = checked_mul(serving.prefill.batch, serving.prefill.mesh.replicas());
  serving.run = {.seconds = serving.total.seconds,
                 .requests = requests,
                 .tokens = checked_mul(requests, generate),
                 .first_token = {first, first, first},
                 .per_token = {decoding.seconds / real(last), steps[steps.size() / 2].first.seconds,
                               serving.last_step.total.seconds},
                 .request_seconds = serving.total.seconds,
                 .batch = real(serving.prefill.batch)};
  serving.watts = serving.total.watts;
  serving.memory = std::ranges::max(serving.last_step.memory, serving.prefill.memory, {},
                                    &MemoryResult::peak_bytes);
  if (!request.is_swept && chip.hardware.hbm.capacity != kUnlimitedBytes) {
    serving.max_batch =
        largest_batch([&](int64_t batch) { return peak_at(batch, chip, options, prompt, last); },
                      serving.memory.capacity_bytes);
  }
  return serving;
}

}  // namespace tpusim
