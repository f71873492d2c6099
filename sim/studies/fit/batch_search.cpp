#include "sim/studies/fit/batch_search.h"

#include <algorithm>
#include <array>
#include <map>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Layouts pad the batch to lanes or sublanes, so peak memory rises in steps, which tend to end at
/// multiples of these strides. The strides affect only the speed of the search, not its answer.
constexpr std::array<int64_t, 3> kStrides{128, 8, 1};

/// After this many consecutive tries on the same side of the answer, the search stops interpolating
/// and bisects.
constexpr int kMaxOneSidedTries = 3;

class Search {
 public:
  explicit Search(Bytes capacity) : capacity_(capacity) {}

  [[nodiscard]] bool done() const { return low_ + 1 == high_; }
  [[nodiscard]] int64_t low() const { return low_; }

  [[nodiscard]] int64_t next() const {
    if (low_ == 0) {
      return 1;
    }
    for (const int64_t stride : kStrides) {
      if (high_ - low_ == stride && low_ % stride == 0) {
        return low_ + 1;
      }
      const int64_t first = round_up(low_ + 1, stride);
      if (first < high_) {
        return std::clamp(guess(), first, high_ - 1) / stride * stride;
      }
    }
    return low_ + 1;
  }

  void record(int64_t batch, std::optional<Bytes> peak) {
    const bool fits = peak && *peak <= capacity_;
    (fits ? low_ : high_) = batch;
    streak_ = fits == last_fitted_ ? streak_ + 1 : 1;
    last_fitted_ = fits;
    if (peak) {
      peaks_[batch] = peak->real();
    }
  }

 private:
  [[nodiscard]] bool bounded() const { return high_ <= kMaxSearchedBatch; }

  [[nodiscard]] int64_t halfway() const { return bounded() ? low_ + (high_ - low_) / 2 : 2 * low_; }

  /// The batch at which the line through two known peaks meets the capacity. Batches that are too
  /// large give the best line, because recomputation flattens the peaks of the batches that fit.
  [[nodiscard]] int64_t guess() const {
    if (streak_ >= kMaxOneSidedTries || (bounded() && !peaks_.contains(high_))) {
      return halfway();
    }
    const auto near = peaks_.find(bounded() ? high_ : low_);
    const auto far = std::next(near) != peaks_.end() ? std::next(near) : peaks_.begin();
    if (far == near) {
      return halfway();
    }
    const double slope =
        (far->second - near->second) / static_cast<double>(far->first - near->first);
    if (slope <= 0) {
      return halfway();
    }
    const double batch =
        static_cast<double>(near->first) + (capacity_.real() - near->second) / slope;
    return static_cast<int64_t>(std::clamp(batch, 1.0, static_cast<double>(kMaxSearchedBatch)));
  }

  Bytes capacity_;
  /// The largest batch that fits is at least `low_` and less than `high_`.
  int64_t low_ = 0;
  int64_t high_ = kMaxSearchedBatch + 1;
  std::map<int64_t, double> peaks_;
  bool last_fitted_ = false;
  int streak_ = 0;
};

}  // namespace

int64_t largest_batch(const PeakAtBatch& peak_at, Bytes capacity, int64_t guess) {
  Search search(capacity);
  if (guess > 0 && guess < kMaxSearchedBatch) {
    search.record(guess, peak_at(guess));
    if (search.low() == guess) {
      search.record(guess + 1, peak_at(guess + 1));
    }
  }
  while (!search.done()) {
    const int64_t batch = search.next();
    search.record(batch, peak_at(batch));
  }
  return search.low();
}

}  // namespace tpusim
