#include "sim/support/terminal/wait_estimate.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tpusim {
namespace {

constexpr double kLeastFraction = 0.05;
constexpr double kLeastWindowSeconds = 0.5;
/// The largest ratio of the fastest window's rate to the slowest's that counts as steady.
constexpr double kMostRateRatio = 1.5;
constexpr double kSamplesPerWindow = 16;

}  // namespace

std::optional<double> WaitEstimate::update(double seconds, double fraction) {
  if (fraction <= 0) {
    return std::nullopt;
  }
  const double window = samples_.empty() ? 0 : (seconds - samples_.front().seconds) / 4;
  if (samples_.size() > 2 &&
      samples_.back().seconds - samples_.end()[-2].seconds < window / kSamplesPerWindow) {
    samples_.pop_back();
  }
  samples_.push_back({seconds, fraction});
  if (fraction < kLeastFraction || window < kLeastWindowSeconds) {
    return std::nullopt;
  }
  std::array<double, 3> gains{};
  double earlier = fraction;
  for (double start = seconds - window; double& gain : gains) {
    gain = earlier - fraction_at(start);
    earlier -= gain;
    start -= window;
  }
  const auto [least, most] = std::ranges::minmax(gains);
  if (least <= 0 || most > kMostRateRatio * least) {
    return std::nullopt;
  }
  return std::max(0.0, 1 - fraction) * (3 * window) / (fraction - earlier);
}

double WaitEstimate::fraction_at(double seconds) const {
  const auto after = std::ranges::upper_bound(samples_, seconds, {}, &Sample::seconds);
  const Sample& before = after[-1];
  return std::lerp(before.fraction, after->fraction,
                   (seconds - before.seconds) / (after->seconds - before.seconds));
}

}  // namespace tpusim
