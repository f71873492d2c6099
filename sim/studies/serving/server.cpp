#include "sim/studies/serving/server.h"

#include <algorithm>
#include <cmath>

#include "sim/compiler/partition/partition.h"
#include "sim/driver/simulate.h"
#include "sim/result/costing.h"
#include "sim/studies/serving/decoder.h"
#include "sim/studies/serving/step_table.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

// The defaults of vLLM.
constexpr int64_t kMostRunning = 256;
constexpr int64_t kStepTokens = 2048;
constexpr double kMemoryShare = 0.9;

/// A server starts empty, so near saturation a short run finds too few long waits.
constexpr int64_t kRequestsOfReplica = 20'000;
/// The default count stops where its requests generate this many tokens.
constexpr int64_t kUsualGenerated = 20'000'000;
/// The time to simulate a server grows with the tokens that it generates.
constexpr int64_t kMaxGenerated = 1'000'000'000;

class LoadStudy {
 public:
  LoadStudy(const ServerModel& model, const ServingRequest& request,
            const std::vector<Request>& requests)
      : model_(model), request_(request), requests_(requests) {}

  /// The requests a second that the server ends when its queue is never empty. A few requests are
  /// repeated, since alone they would not fill its batch.
  double saturation() {
    if (saturation_ == 0) {
      std::vector<Request> many = requests_;
      const int64_t enough = usual_count(request_, model_.replicas);
      for (size_t at = 0; std::ssize(many) < enough; ++at) {
        many.push_back(requests_[at % requests_.size()]);
      }
      saturation_ = real(std::ssize(many)) / run_server(model_, many, kMaxRequests).seconds;
    }
    return saturation_;
  }

  [[nodiscard]] ServerRun at(double rate) const {
    return run_server(model_, at_rate(requests_, rate));
  }

  /// The highest rate that keeps to the targets, within 1%. It is 0 if a server that is nearly idle
  /// misses them.
  double max_rate() {
    constexpr double kNearlyIdle = 1e-4;
    constexpr double kPrecision = 1.01;
    // Above saturation the queue grows without end, however a short run may look.
    double high = saturation();
    double low = high;
    for (double step = 2; !keeps_targets(low); step *= step) {
      if (low <= saturation() * kNearlyIdle) {
        return 0;
      }
      high = std::exchange(low, low / step);
    }
    while (high > low * kPrecision) {
      const double middle = std::sqrt(low * high);
      (keeps_targets(middle) ? low : high) = middle;
    }
    return low;
  }

  std::vector<LoadPoint> curve() {
    std::vector<LoadPoint> points;
    for (const double share : {0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0}) {
      points.push_back({share * saturation(), at(share * saturation())});
    }
    return points;
  }

 private:
  [[nodiscard]] bool keeps_targets(double rate) const {
    const ServerRun run = at(rate);
    const auto keeps = [](const Latencies& latency, std::optional<Picoseconds> target) {
      return !target || latency.p99 * kPicosecondsPerSecond <= target->real();
    };
    return keeps(run.first_token, request_.max_first_token) &&
           keeps(run.per_token, request_.max_per_token);
  }

  const ServerModel& model_;
  const ServingRequest& request_;
  const std::vector<Request>& requests_;
  double saturation_ = 0;
};

/// Fills in the request's mean lengths too.
StepRange range_of(const std::vector<Request>& requests, const RunOptions& options,
                   ServingRequest& request) {
  StepRange range{.shortest_prompt = kMaxInteger,
                  .step_tokens = request.prefill_tokens.value_or(kStepTokens)};
  range.most_running = std::min(options.shapes.batch.value_or(kMostRunning), range.step_tokens);
  int64_t prompts = 0;
  int64_t generated = 0;
  for (const Request& one : requests) {
    range.shortest_prompt = std::min(range.shortest_prompt, one.prompt);
    range.longest_prompt = std::max(range.longest_prompt, one.prompt);
    range.longest = std::max(range.longest, checked_add(one.prompt, one.generate - 1));
    prompts = checked_add(prompts, one.prompt);
    generated = checked_add(generated, one.generate);
  }
  require(generated <= kMaxGenerated,
          "the requests generate {} tokens, and the limit is {}; give a smaller --count", generated,
          kMaxGenerated);
  request.prompt = std::llround(real(prompts) / real(std::ssize(requests)));
  request.generate = std::llround(real(generated) / real(std::ssize(requests)));
  return range;
}

void set_cache(MemoryResult& memory, Bytes cache) {
  const Bytes more = cache - std::exchange(memory.by_category[MemoryCategory::KvCache], cache);
  memory.peak_bytes += more;
  memory.unpadded_bytes += more;
  memory.least_bytes = memory.peak_bytes;
  memory.fits = memory.peak_bytes <= memory.capacity_bytes;
  std::erase_if(memory.largest, [](const LiveTensor& tensor) {
    return tensor.category == MemoryCategory::KvCache;
  });
}

void study_load(Serving& serving, const ServerModel& model, const std::vector<Request>& requests) {
  const ServingRequest& request = serving.request;
  ServerLoad& load = serving.load.value();
  LoadStudy study(model, request, requests);
  if (request.has_targets()) {
    load.max_rate = study.max_rate();
  }
  if (const double rate = request.rate.value_or(arrival_rate(requests));
      rate > 0 && !request.concurrency) {
    load.rate = rate;
    serving.run = study.at(rate);
    load.saturation =
        std::max(study.saturation(), real(serving.run.requests) / serving.run.seconds);
  } else if (load.max_rate && !request.concurrency) {
    // Where no rate keeps to the targets, a light load shows how near the server comes.
    constexpr double kLightLoad = 0.01;
    serving.run = study.at(*load.max_rate > 0 ? *load.max_rate : kLightLoad * study.saturation());
  } else {
    serving.run = run_server(model, requests, request.concurrency);
  }
  if (request.plots_load) {
    load.curve = study.curve();
  }
}

/// The prefill of a mean prompt, and the last step of a mean batch.
void add_typical_steps(Serving& serving, const ChipConfig& chip, RunOptions options) {
  const int64_t prompt = serving.request.prompt.value_or(1);
  const int64_t steps = serving.request.generate.value_or(1) - 1;
  const int64_t batch = std::max<int64_t>(1, std::llround(serving.run.batch));
  const auto run = [&](int64_t examples, int64_t step) {
    options.shapes.batch = examples;
    const RunOptions own = step_options(options, prompt, step);
    return simulate(load_decoder(own), chip, own);
  };
  serving.prefill = run(1, 0);
  serving.last_step = run(batch, std::max<int64_t>(1, steps));
  serving.total = sum_costs(std::array{std::pair(serving.prefill.total, batch),
                                       std::pair(serving.last_step.total, steps)});
}

}  // namespace

RequestList list_requests(const ServingRequest& request, int64_t count) {
  if (!request.requests) {
    return {
        std::vector(count, Request{0, request.prompt.value_or(1), request.generate.value_or(1)})};
  }
  RequestList list = request.trace ? *request.trace : read_requests(*request.requests);
  const int64_t all = std::ssize(list.requests);
  require(request.count.value_or(all) <= all, "--count: {} has only {} requests; give at most that",
          *request.requests, all);
  list.requests.resize(request.count.value_or(all));
  return list;
}

int64_t usual_count(const ServingRequest& request, int64_t replicas) {
  constexpr int64_t kFewest = 1000;
  const int64_t count = std::min(kRequestsOfReplica * replicas,
                                 std::max(kFewest, kUsualGenerated / request.generate.value_or(1)));
  return std::min(std::max(count, 4 * request.concurrency.value_or(0)), kMaxRequests);
}

ChipConfig with_server_memory(ChipConfig chip, const ServingRequest& request) {
  if (HbmSpec& hbm = chip.hardware.hbm; hbm.capacity != kUnlimitedBytes) {
    hbm.capacity -= Bytes(
        std::llround(hbm.usable().real() * (1 - request.memory_share.value_or(kMemoryShare))));
  }
  return chip;
}

Serving serve_load(const ChipConfig& chip, const RunOptions& options, const ServingRequest& request,
                   const std::function<void(double)>& progress) {
  const int64_t replicas =
      choose_mesh(load_decoder(step_options(options, 1, 0)), chip, options.compile).replicas();
  const RequestList list =
      list_requests(request, request.count.value_or(usual_count(request, replicas)));
  Serving serving{.request = request, .price = price_of(chip, request.price)};
  const StepRange range = range_of(list.requests, options, serving.request);
  StepTable table(chip, options, range);

  MemoryResult& memory = serving.memory = table.largest_step();
  memory.capacity_bytes = with_server_memory(chip, request).hardware.hbm.usable();
  set_cache(memory, Bytes(0));
  const Bytes room = memory.capacity_bytes - memory.peak_bytes;
  set_cache(memory, Bytes(table.cache_bytes(range.longest)));
  serving.load.emplace();
  serving.max_batch = 0;
  if (memory.fits) {
    // The share of the work that is done is not known, so the bar nears its end as steps go by.
    constexpr double kUsualSteps = 1e5;
    double steps = 0;
    const auto cost = [&](const ServerStep& step) {
      if (progress && std::fmod(++steps, 1024) == 0) {
        progress(steps / (steps + kUsualSteps));
      }
      return table.cost(step);
    };
    study_load(serving,
               {cost, [&](int64_t tokens) { return table.cache_bytes(tokens); }, room.count(),
                range.most_running, range.step_tokens, replicas},
               list.requests);
    set_cache(memory, Bytes(serving.run.peak_cache_bytes));
    const int64_t each = table.cache_bytes(serving.request.prompt.value_or(1) +
                                           serving.request.generate.value_or(1));
    const bool is_unlimited = each == 0 || chip.hardware.hbm.capacity == kUnlimitedBytes;
    serving.max_batch = is_unlimited ? std::nullopt : std::optional(room.count() / each);
  }

  // Whatever the compiler, a server's host works between the steps.
  ChipConfig of_steps = chip;
  std::erase_if(of_steps.changes,
                [](const GivenKey& change) { return change.key == "host.dispatch"; });
  add_typical_steps(serving, of_steps, options);
  serving.watts = serving.last_step.die.total_static_watts() +
                  serving.run.joules / real(replicas) / serving.run.seconds;
  // The whole of a long prompt may not fit at once, and a server takes it in chunks.
  for (Result* step : {&serving.prefill, &serving.last_step}) {
    std::erase_if(step->warnings,
                  [](const std::string& text) { return text.ends_with("as if it fitted"); });
  }
  std::ranges::copy(list.warnings, std::back_inserter(serving.last_step.warnings));
  return serving;
}

}  // namespace tpusim
