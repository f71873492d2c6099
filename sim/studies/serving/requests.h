// The requests that a server is sent, and when they arrive.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tpusim {

inline constexpr int64_t kMaxRequests = 1'000'000;

struct Request {
  /// In seconds.
  double arrival = 0;
  int64_t prompt = 1;
  int64_t generate = 1;
};

struct RequestList {
  /// In the order of their arrival. The first arrives at 0.
  std::vector<Request> requests;
  std::vector<std::string> warnings;
};

/// Reads a CSV trace of Azure, BurstGPT or Vidur. Without a column of times, all requests arrive at
/// once. Throws InputError.
RequestList read_requests(const std::string& path);

/// The mean number of arrivals a second, or 0 if all arrive at once.
double arrival_rate(const std::vector<Request>& requests);

/// Stretches the times to a mean of `rate` arrivals a second. Requests that all arrive at once are
/// first spread as a Poisson process, with a fixed seed.
std::vector<Request> at_rate(std::vector<Request> requests, double rate);

}  // namespace tpusim
