#include "sim/studies/serving/scheduler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <limits>
#include <map>

#include "models/base/integer.h"
#include "sim/support/interrupt.h"

namespace tpusim {
namespace {

/// Counts times in bins a thousandth wide, so that its memory does not grow with the tokens.
class Histogram {
 public:
  void add(double seconds) {
    if (seconds != latest_seconds_ || latest_ == nullptr) {
      // The exponent and the first ten bits of the mantissa name the bin.
      latest_ = &bins_[std::bit_cast<uint64_t>(seconds) >> 42U];
      latest_seconds_ = seconds;
    }
    latest_->count += 1;
    latest_->seconds += seconds;
  }

  [[nodiscard]] Latencies latency() const {
    Bin all;
    for (const auto& [key, bin] : bins_) {
      all = {all.count + bin.count, all.seconds + bin.seconds};
    }
    const auto percentile = [&](double percent) {
      double below = 0;
      const auto found = std::ranges::find_if(bins_, [&](const auto& entry) {
        return 100 * (below += entry.second.count) >= percent * all.count;
      });
      return found->second.seconds / found->second.count;
    };
    return bins_.empty() ? Latencies()
                         : Latencies{all.seconds / all.count, percentile(50), percentile(99)};
  }

 private:
  struct Bin {
    double count = 0;
    double seconds = 0;
  };

  std::map<uint64_t, Bin> bins_;
  Bin* latest_ = nullptr;
  double latest_seconds_ = 0;
};

struct Tally {
  ServerRun run;
  Histogram first_token;
  Histogram per_token;
  double steps = 0;
};

/// A request on its way through a replica.
struct Sequence {
  Request request;
  int64_t generated = 0;
  /// The tokens whose keys and values are in the cache, and those that this step adds.
  int64_t cached = 0;
  int64_t scheduled = 0;
  /// The tokens that its pages have room for, and their bytes.
  int64_t room = 0;
  int64_t bytes = 0;
  /// The time of its last token, or else of its arrival.
  double waits_since = 0;

  [[nodiscard]] int64_t known() const { return request.prompt + generated; }
};

class Replica {
 public:
  Replica(const ServerModel& model, std::vector<Request> requests,
          std::optional<int64_t> concurrency, Tally& tally)
      : model_(model), requests_(std::move(requests)), concurrency_(concurrency), tally_(tally) {}

  void run() {
    while (finished_ < requests_.size()) {
      poll_interrupt();
      if (finished_ == arrived_ && !concurrency_) {
        now_ = std::max(now_, requests_[arrived_].arrival);
      }
      take_arrivals();
      schedule();
      const StepCost cost = model_.cost(step_);
      now_ += cost.seconds;
      ServerRun& run = tally_.run;
      run.joules += cost.joules;
      run.batch += real(step_.decoding + std::ssize(step_.chunks));
      run.peak_cache_bytes = std::max(run.peak_cache_bytes, used_);
      tally_.steps += 1;
      emit_tokens();
    }
    tally_.run.seconds = std::max(tally_.run.seconds, now_);
  }

 private:
  void take_arrivals() {
    for (; arrived_ < requests_.size(); ++arrived_) {
      Request request = requests_[arrived_];
      if (concurrency_ ? std::cmp_greater_equal(arrived_ - finished_, *concurrency_)
                       : request.arrival > now_) {
        return;
      }
      request.arrival = concurrency_ ? now_ : request.arrival;
      waiting_.push_back({.request = request, .waits_since = request.arrival});
    }
  }

  /// Gives a sequence pages for all the tokens that it has, unless the cache lacks them.
  bool reserve(Sequence& sequence) {
    if (sequence.known() > sequence.room) {
      const int64_t room = round_up(sequence.known(), kPageTokens);
      const int64_t more = model_.cache_bytes(room) - sequence.bytes;
      if (more > model_.cache_capacity - used_) {
        return false;
      }
      used_ += more;
      sequence.bytes += more;
      sequence.room = room;
    }
    return true;
  }

  /// The newest request gives up its pages, and returns to the head of the queue.
  void preempt() {
    Sequence& newest = running_.back();
    used_ -= newest.bytes;
    newest.cached = newest.room = newest.bytes = 0;
    waiting_.push_front(newest);
    running_.pop_back();
    ++tally_.run.preemptions;
  }

  void add_to_step(Sequence& sequence) {
    sequence.scheduled = std::min(budget_, sequence.known() - sequence.cached);
    budget_ -= sequence.scheduled;
    if (sequence.generated > 0 && sequence.cached + 1 == sequence.known()) {
      ++step_.decoding;
      step_.context += sequence.known();
    } else {
      step_.chunks.push_back({sequence.cached, sequence.scheduled});
    }
  }

  /// The oldest requests come first. Only the newest can be part of the way through its prompt, so
  /// those that decode always have their token.
  void schedule() {
    step_.decoding = step_.context = 0;
    step_.chunks.clear();
    budget_ = model_.step_tokens;
    const size_t before = running_.size();
    for (size_t at = 0; at < running_.size();) {
      if (reserve(running_[at])) {
        add_to_step(running_[at++]);
      } else {
        preempt();
      }
    }
    const bool has_preempted = running_.size() < before;
    while (!has_preempted && !waiting_.empty() && budget_ > 0 &&
           std::ssize(running_) < model_.most_running && reserve(waiting_.front())) {
      add_to_step(running_.emplace_back(waiting_.front()));
      waiting_.pop_front();
    }
  }

  void emit_tokens() {
    ServerRun& run = tally_.run;
    for (Sequence& sequence : running_) {
      sequence.cached += sequence.scheduled;
      if (sequence.cached == sequence.known()) {
        (sequence.generated++ == 0 ? tally_.first_token : tally_.per_token)
            .add(now_ - std::exchange(sequence.waits_since, now_));
      }
      if (sequence.generated == sequence.request.generate) {
        used_ -= sequence.bytes;
        run.tokens += sequence.generated;
        run.request_seconds += now_ - sequence.request.arrival;
      }
    }
    finished_ += std::erase_if(
        running_, [](const Sequence& one) { return one.generated == one.request.generate; });
  }

  const ServerModel& model_;
  std::vector<Request> requests_;
  std::optional<int64_t> concurrency_;
  Tally& tally_;
  size_t arrived_ = 0;
  size_t finished_ = 0;
  double now_ = 0;
  std::deque<Sequence> waiting_;
  /// In the order in which they were admitted.
  std::vector<Sequence> running_;
  int64_t used_ = 0;
  ServerStep step_;
  /// The tokens that `step_` still has room for.
  int64_t budget_ = 0;
};

}  // namespace

ServerRun run_server(const ServerModel& model, const std::vector<Request>& requests,
                     std::optional<int64_t> concurrency) {
  Tally tally;
  const int64_t replicas =
      std::min({model.replicas, std::ssize(requests), concurrency.value_or(model.replicas)});
  for (int64_t replica = 0; replica < replicas; ++replica) {
    std::vector<Request> own;
    for (int64_t at = replica; at < std::ssize(requests); at += replicas) {
      own.push_back(requests[at]);
    }
    // Requests that are kept in flight are shared as evenly as they can be.
    Replica(model, std::move(own),
            concurrency ? std::optional(ceil_div(*concurrency - replica, replicas)) : std::nullopt,
            tally)
        .run();
  }
  ServerRun run = tally.run;
  run.requests = std::ssize(requests);
  run.first_token = tally.first_token.latency();
  run.per_token = tally.per_token.latency();
  run.request_seconds /= real(run.requests);
  run.batch /= tally.steps;
  return run;
}

}  // namespace tpusim
