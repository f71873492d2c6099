// A server's scheduler on steps of known cost, against queueing theory and against schedules that
// are worked out by hand.
#include "sim/studies/serving/scheduler.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Every step takes a second, and a token takes a byte of the cache.
ServerModel unit_server(int64_t most_running, int64_t step_tokens = 1 << 20,
                        int64_t cache = 1 << 30) {
  return {[](const ServerStep& /*step*/) { return StepCost{1}; },
          [](int64_t tokens) { return tokens; }, cache, most_running, step_tokens};
}

std::vector<Request> alike(size_t count, int64_t prompt, int64_t generate) {
  return std::vector(count, Request{0, prompt, generate});
}

// The mean wait in an M/G/1 queue is rate x E[S^2] / (2 (1 - load)), by Pollaczek and Khinchine.
TEST(Scheduler, OneRequestAtATimeIsAnMD1Queue) {
  for (const double load : {0.3, 0.6, 0.8}) {
    const ServerRun run = run_server(unit_server(1), at_rate(alike(200'000, 8, 4), load / 4));
    const double wait = load * 4 / (2 * (1 - load));
    EXPECT_NEAR(run.first_token.mean - 1, wait, 0.04 * wait) << load;
    EXPECT_NEAR(run.request_seconds, run.first_token.mean + 3, 1e-6);
    EXPECT_NEAR(run.per_token.p99, 1, 1e-6);
  }
}

TEST(Scheduler, RequestsOfTwoLengthsAreAnMG1Queue) {
  std::vector<Request> requests = alike(200'000, 8, 1);
  std::mt19937 random(requests.size());
  for (Request& request : requests) {
    request.generate = random() % 2 == 0 ? 1 : 9;
  }
  // The service time has a mean of 5 and a mean square of 41.
  const double wait = 0.1 * 41 / (2 * (1 - 0.5));
  EXPECT_NEAR(run_server(unit_server(1), at_rate(requests, 0.1)).first_token.mean - 1, wait,
              0.04 * wait);
}

// Erlang: in an M/D/1 queue, P(wait <= t) = (1 - load) e^(load t) for t up to one service time.
TEST(Scheduler, ItsPercentilesAreThoseOfAnMD1Queue) {
  const auto run_at = [](double load) {
    return run_server(unit_server(1), at_rate(alike(200'000, 8, 1), load)).first_token;
  };
  EXPECT_NEAR(run_at(0.1).p99 - 1, std::log(0.99 / 0.9) / 0.1, 0.02);
  EXPECT_NEAR(run_at(0.6).median - 1, std::log(0.5 / 0.4) / 0.6, 0.02);
}

TEST(Scheduler, AnOpenBatchHoldsWhatLittlesLawSaysAndWaitsHalfAStep) {
  const ServerRun run = run_server(unit_server(1000), at_rate(alike(50'000, 8, 20), 3));
  EXPECT_NEAR(run.batch, 3 * 20, 0.2);
  EXPECT_NEAR(run.first_token.mean, 1.5, 0.01);
}

TEST(Scheduler, AClosedLoopEndsItsConcurrencyInTheTimeOfARequest) {
  ServerModel model = unit_server(4);
  // Four run while six wait.
  const ServerRun run = run_server(model, alike(4000, 8, 5), 10);
  EXPECT_DOUBLE_EQ(run.seconds, 1000 * 5);
  EXPECT_NEAR(4000 / run.seconds * run.request_seconds, 10, 0.02);
  model.replicas = 5;
  const ServerRun shared = run_server(model, alike(4000, 8, 5), 10);
  EXPECT_DOUBLE_EQ(shared.seconds, 400 * 5);
  EXPECT_DOUBLE_EQ(shared.batch, 2);
}

TEST(Scheduler, ALongPromptGoesInChunksBesideDecoding) {
  std::vector<std::vector<int64_t>> steps;
  ServerModel model = unit_server(8, 100);
  model.cost = [&](const ServerStep& step) {
    steps.push_back({step.decoding, step.context});
    for (const auto& [cached, tokens] : step.chunks) {
      steps.back().insert(steps.back().end(), {cached, tokens});
    }
    return StepCost{1};
  };
  const ServerRun run = run_server(model, {{0, 10, 4}, {0, 250, 2}});
  EXPECT_EQ(steps, (std::vector<std::vector<int64_t>>{
                       {0, 0, 0, 10, 0, 90}, {1, 11, 90, 99}, {1, 12, 189, 61}, {2, 13 + 251}}));
  EXPECT_DOUBLE_EQ(run.first_token.mean, (1 + 3) / 2.0);
}

// Two prompts of one page each grow into a second page, and the cache has only three.
TEST(Scheduler, TheNewestRequestGivesWayWhenTheCacheRunsOut) {
  const ServerRun run = run_server(unit_server(8, 100, 3 * kPageTokens), alike(2, kPageTokens, 10));
  EXPECT_EQ(run.preemptions, 1);
  EXPECT_EQ(run.peak_cache_bytes, 2 * kPageTokens);
  EXPECT_DOUBLE_EQ(run.seconds, 10 + 9);
  EXPECT_DOUBLE_EQ(run.per_token.p99, 10);
}

TEST(Scheduler, EndsEveryRequestWithinItsLimits) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
    std::vector<Request> requests(up_to(60));
    int64_t tokens = 0;
    for (Request& request : requests) {
      request = {0, up_to(80), up_to(48)};
      tokens += request.generate;
    }
    const int64_t running = up_to(12);
    ServerModel model = unit_server(running, running + up_to(64), 127 + up_to(300));
    model.replicas = up_to(3);
    model.cost = [&](const ServerStep& step) {
      int64_t all = step.decoding;
      for (const PromptChunk& chunk : step.chunks) {
        EXPECT_GT(chunk.tokens, 0);
        all += chunk.tokens;
      }
      EXPECT_THAT(all, testing::AllOf(testing::Gt(0), testing::Le(model.step_tokens)));
      EXPECT_LE(step.decoding + std::ssize(step.chunks), running);
      return StepCost{1};
    };
    const ServerRun run = run_server(model, at_rate(requests, real(up_to(10)) / 10),
                                     seed % 2 == 0 ? std::nullopt : std::optional(up_to(20)));
    EXPECT_EQ(run.tokens, tokens) << seed;
    EXPECT_LE(run.peak_cache_bytes, model.cache_capacity) << seed;
  }
}

}  // namespace
}  // namespace tpusim
