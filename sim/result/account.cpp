#include "sim/result/account.h"

#include <numeric>

#include "models/base/integer.h"

namespace tpusim {

Account& Account::operator+=(const Account& other) {
  breakdown += other.breakdown;
  memory_stalls += other.memory_stalls;
  weight_load += other.weight_load;
  savings += other.savings;
  return *this;
}

// The running sum is rounded, and not each part, so that no rounding error builds up.
void apportion(std::span<Cycles> parts, Cycles total) {
  const int64_t whole = std::accumulate(parts.begin(), parts.end(), Cycles(0)).count();
  Cycles so_far;
  Cycles given;
  for (size_t at = 0; whole > 0 && at < parts.size(); ++at) {
    so_far += parts[at];
    parts[at] = Cycles(mul_div(so_far.count(), total.count(), whole)) - given;
    given += parts[at];
  }
}

}  // namespace tpusim
