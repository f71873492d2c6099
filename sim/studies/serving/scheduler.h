// A server's scheduler, with continuous batching (Yu et al., "Orca", 2022), a paged KV cache (Kwon
// et al., "PagedAttention", 2023) and prefill in chunks beside decoding (Agrawal et al.,
// "Sarathi-Serve", 2024).
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "sim/studies/serving/requests.h"

namespace tpusim {

inline constexpr int64_t kPageTokens = 16;

/// A part of a prompt, and the tokens before it that are already in the cache.
struct PromptChunk {
  int64_t cached = 0;
  int64_t tokens = 0;
};

/// What one step of one replica works on.
struct ServerStep {
  /// The requests that decode one token each, and the tokens that they attend to in all.
  int64_t decoding = 0;
  int64_t context = 0;
  std::vector<PromptChunk> chunks;
};

struct StepCost {
  double seconds = 0;
  /// What the device uses above its idle power.
  double joules = 0;
};

struct ServerModel {
  std::function<StepCost(const ServerStep&)> cost;
  /// The bytes of the cache of a request that has so many tokens.
  std::function<int64_t(int64_t)> cache_bytes;
  /// The limits of one replica. The cache must have room for the longest request.
  int64_t cache_capacity = 0;
  int64_t most_running = 1;
  int64_t step_tokens = 1;
  /// Each has a queue of its own, and they take the requests in turn.
  int64_t replicas = 1;
};

/// In seconds. The percentiles are exact to a thousandth.
struct Latencies {
  double mean = 0;
  double median = 0;
  double p99 = 0;
};

struct ServerRun {
  /// From the first arrival to the last token.
  double seconds = 0;
  int64_t requests = 0;
  int64_t tokens = 0;
  Latencies first_token;
  /// Of all gaps between two tokens of a request.
  Latencies per_token;
  /// The mean time from a request's arrival to its last token.
  double request_seconds = 0;
  /// The mean number of requests in a step.
  double batch = 0;
  int64_t peak_cache_bytes = 0;
  /// How often a request lost its cache to older ones, and had to compute it again.
  int64_t preemptions = 0;
  /// Of all replicas' steps.
  double joules = 0;
};

/// Serves the requests as they arrive or, with `concurrency`, keeps that many in flight.
ServerRun run_server(const ServerModel& model, const std::vector<Request>& requests,
                     std::optional<int64_t> concurrency = {});

}  // namespace tpusim
