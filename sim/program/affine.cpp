#include "sim/program/affine.h"

#include <algorithm>

#include "models/base/integer.h"

namespace tpusim::ir {

Interval Affine::range(const CounterRanges& counters, std::span<const Table> tables) const {
  Interval sum{constant, constant};
  for (const Term& term : terms) {
    Interval own = counters[term.counter];
    if (term.table) {
      const auto values = tables[*term.table].values.begin();
      const auto [low, high] = std::minmax_element(values + own.low, values + own.high + 1);
      own = {*low, *high};
    }
    const int64_t first = checked_mul(own.low, term.factor);
    const int64_t last = checked_mul(own.high, term.factor);
    sum = {checked_add(sum.low, std::min(first, last)),
           checked_add(sum.high, std::max(first, last))};
  }
  return sum;
}

Affine operator+(Affine a, const Affine& b) {
  a.constant = checked_add(a.constant, b.constant);
  for (const Term& term : b.terms) {
    const auto same = std::ranges::find_if(a.terms, [&](const Term& other) {
      return other.counter == term.counter && other.table == term.table;
    });
    if (same == a.terms.end()) {
      a.terms.push_back(term);
    } else if ((same->factor = checked_add(same->factor, term.factor)) == 0) {
      a.terms.erase(same);
    }
  }
  return a;
}

Affine operator*(Affine a, int64_t factor) {
  if (factor == 0) {
    return {};
  }
  a.constant = checked_mul(a.constant, factor);
  for (Term& term : a.terms) {
    term.factor = checked_mul(term.factor, factor);
  }
  return a;
}

std::optional<bool> Condition::holds_for(const Interval& values) const {
  const bool at_low = holds_for(values.low);
  const bool at_zero = holds_for(std::clamp<int64_t>(0, values.low, values.high));
  return at_low == at_zero && at_low == holds_for(values.high) ? std::optional(at_low)
                                                               : std::nullopt;
}

}  // namespace tpusim::ir
