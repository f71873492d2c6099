// The arithmetic of a program: affine expressions in loop counters, and conditions on those
// expressions.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tpusim::ir {

/// The maximum nesting depth of repeats.
inline constexpr size_t kMostCounters = 32;
/// The counter of each enclosing repeat, outermost first.
using Counters = std::array<int64_t, kMostCounters>;

/// A look-up table indexed by a loop counter, for values that are not affine in that counter.
struct Table {
  std::string name;
  std::vector<int64_t> values;
};

/// `factor` times a counter, or times the entry of a table that the counter selects.
struct Term {
  int64_t factor = 1;
  size_t counter = 0;
  std::optional<size_t> table;
};

/// A closed interval: `low` and `high` are both included.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;
};
using CounterRanges = std::array<Interval, kMostCounters>;

struct Affine {
  Affine(int64_t value = 0) : constant(value) {}
  explicit Affine(const Term& term) : terms{term} {}

  int64_t constant = 0;
  std::vector<Term> terms;

  [[nodiscard]] int64_t at(const Counters& counters, std::span<const Table> tables) const {
    int64_t value = constant;
    for (const Term& term : terms) {
      const int64_t counter = counters[term.counter];
      value += term.factor * (term.table ? tables[*term.table].values[counter] : counter);
    }
    return value;
  }

  /// Bounds on the expression's value while each counter stays in its range. A counter that indexes
  /// a table must have a range within that table. Throws std::overflow_error if a partial sum could
  /// overflow.
  [[nodiscard]] Interval range(const CounterRanges& counters, std::span<const Table> tables) const;
};

// The operators below throw std::overflow_error rather than wrap.
Affine operator+(Affine a, const Affine& b);
Affine operator*(Affine a, int64_t factor);
inline Affine operator-(const Affine& a, const Affine& b) { return a + b * -1; }

enum class Relation : uint8_t { Less, AtLeast, Equal, NotEqual };

/// A comparison of `difference` with zero.
struct Condition {
  Affine difference;
  Relation relation = Relation::Equal;

  [[nodiscard]] bool holds_for(int64_t value) const {
    const bool is_equality = relation == Relation::Equal || relation == Relation::NotEqual;
    return (is_equality ? value == 0 : value < 0) ==
           (relation == Relation::Less || relation == Relation::Equal);
  }

  /// Whether the condition holds for the differences in the interval, or nothing if it holds for
  /// only some of them.
  [[nodiscard]] std::optional<bool> holds_for(const Interval& values) const;
};

inline Condition less(const Affine& a, const Affine& b) { return {a - b, Relation::Less}; }
inline Condition at_least(const Affine& a, const Affine& b) { return {a - b, Relation::AtLeast}; }
inline Condition equal(const Affine& a, const Affine& b) { return {a - b, Relation::Equal}; }

}  // namespace tpusim::ir
