#include "sim/graph/routing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// The most routing choices that are drawn at random. If the tokens make more choices than this,
/// the experts' loads are extrapolated from the sample.
constexpr int64_t kMaxDraws = 16384;

}  // namespace

std::vector<int64_t> route(int64_t tokens, int64_t count, int64_t chosen, uint64_t seed) {
  // The C++ standard fixes this engine's sequence but not the output of the standard distributions.
  // The engine is therefore used directly, so that routing is the same on every platform.
  std::mt19937_64 engine(seed);
  std::vector<int64_t> rows(count);
  std::vector<size_t> experts(count);
  std::iota(experts.begin(), experts.end(), 0);
  const int64_t drawn = std::min(tokens, ceil_div(kMaxDraws, chosen));
  for (int64_t draw = 0; draw < drawn * chosen; ++draw) {
    const auto pick = static_cast<size_t>(draw % chosen);
    std::swap(experts[pick], experts[pick + engine() % (experts.size() - pick)]);
    ++rows[experts[pick]];
  }
  if (drawn == tokens) {
    return rows;
  }
  // An expert's mean load grows with the number of tokens, and its deviation with their square
  // root.
  int64_t left = checked_mul(tokens, chosen);
  for (int64_t expert = 0; expert < count; ++expert) {
    const double spread = (real(rows[expert]) - real(drawn * chosen) / real(count)) *
                          std::sqrt(real(tokens) / real(drawn));
    const int64_t wanted = mul_div(tokens, chosen * (expert + 1), count) -
                           mul_div(tokens, chosen * expert, count) + std::llround(spread);
    rows[expert] = expert + 1 == count ? left : std::clamp<int64_t>(wanted, 0, left);
    left -= rows[expert];
  }
  return rows;
}

}  // namespace tpusim
