// How tokens spread over the experts of a mixture.
#pragma once

#include <cstdint>
#include <vector>

namespace tpusim {

/// The most experts that a file may give a grouped matmul.
inline constexpr int64_t kMaxExperts = 1 << 16;

/// The number of tokens that each of `count` experts gets, when each token picks `chosen` experts
/// at random.
std::vector<int64_t> route(int64_t tokens, int64_t count, int64_t chosen, uint64_t seed);

}  // namespace tpusim
