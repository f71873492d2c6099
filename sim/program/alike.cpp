#include "sim/program/alike.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <span>

namespace tpusim::ir {
namespace {

/// Applies interval arithmetic to the body of one repeat. The counters of that repeat and of the
/// enclosing repeats are fixed, and each inner counter spans its whole range.
class AlikeFinder {
 public:
  AlikeFinder(const Kernel& kernel, size_t depth, const Counters& counters, int64_t left)
      : kernel_(kernel), own_(depth), depth_(depth + 1), found_{left} {
    for (size_t at = 0; at <= depth; ++at) {
      ranges_[at] = {counters[at], counters[at]};
    }
  }

  AlikeIterations find(size_t begin, size_t end) {
    for (size_t at = begin; at < end && found_.count > 1;) {
      const Instruction& instruction = kernel_.code[at++];
      if (const auto* guard = instruction.as<Guard>()) {
        const std::span<const Instruction> guards = merged_guards(at - 1);
        at = may_hold(guards) ? at - 1 + guards.size() : guard->end;
      } else if (const auto* repeat = instruction.as<Repeat>()) {
        at = enter(*repeat) ? at : repeat->end + 1;
      } else if (instruction.as<EndRepeat>() != nullptr) {
        --depth_;
      } else if (const auto* operation = instruction.as<Operation>()) {
        // A collective is started and awaited only once, so an iteration that does either is unlike
        // every other iteration.
        limit(std::holds_alternative<Exchange>(operation->work) ? 1 : found_.count);
      }
    }
    return found_;
  }

 private:
  /// How an affine value behaves in this iteration and the following ones.
  struct Trend {
    Interval values;
    /// The amount by which the value grows in each iteration.
    int64_t slope = 0;
    /// The number of iterations for which `slope` is valid. A term that looks up a table ends the
    /// trend when the table's entry changes.
    int64_t iterations = 0;
  };

  void limit(int64_t count) { found_.count = std::min(found_.count, count); }
  void note(int64_t value) { boost::hash_combine(found_.pattern, value); }

  [[nodiscard]] Trend trend_of(const Affine& value) const {
    Trend trend{value.range(ranges_, kernel_.tables), 0, found_.count};
    for (const Term& term : value.terms) {
      if (term.counter == own_ && term.table) {
        const auto first = kernel_.tables[*term.table].values.begin() + ranges_[own_].low;
        const auto differs = [&](int64_t entry) { return entry != *first; };
        trend.iterations = std::find_if(first, first + trend.iterations, differs) - first;
      } else if (term.counter == own_) {
        trend.slope = term.factor;
      }
    }
    return trend;
  }

  /// The number of iterations, starting with the current one, for which no value in the trend's
  /// interval crosses `threshold`.
  static int64_t until_crossing(const Trend& trend, int64_t threshold) {
    const auto [low, high] = trend.values;
    if (trend.slope == 0) {
      return trend.iterations;
    }
    if (high < threshold) {
      return trend.slope < 0 ? trend.iterations : (threshold - 1 - high) / trend.slope + 1;
    }
    if (low >= threshold) {
      return trend.slope > 0 ? trend.iterations : (low - threshold) / -trend.slope + 1;
    }
    return 1;
  }

  /// A guard whose whole body is another guard counts as one with it, as in the program's text.
  [[nodiscard]] std::span<const Instruction> merged_guards(size_t first) const {
    const std::span<const Instruction> code(kernel_.code);
    const size_t end = code[first].as<Guard>()->end;
    size_t last = first + 1;
    while (last < end && code[last].as<Guard>() != nullptr && code[last].as<Guard>()->end == end) {
      ++last;
    }
    return code.subspan(first, last - first);
  }

  bool may_hold(std::span<const Instruction> guards) {
    int64_t count = found_.count;
    size_t undecided = 0;
    for (const Instruction& guard : guards) {
      for (const Condition& condition : guard.as<Guard>()->conditions) {
        const Trend trend = trend_of(condition.difference);
        int64_t stable = std::min(trend.iterations, until_crossing(trend, 0));
        if (condition.relation == Relation::Equal || condition.relation == Relation::NotEqual) {
          stable = std::min(stable, until_crossing(trend, 1));
        }
        const std::optional<bool> holds = condition.holds_for(trend.values);
        if (holds == false) {
          limit(stable);
          note(0);
          return false;
        }
        count = std::min(count, stable);
        boost::hash_combine(undecided, holds ? 1 : trend.values.low);
      }
    }
    limit(count);
    note(static_cast<int64_t>(undecided | 1U));
    return true;
  }

  bool enter(const Repeat& repeat) {
    const Trend from = trend_of(repeat.from);
    const Trend to = trend_of(repeat.to);
    limit(from.slope != 0 || to.slope != 0 ? 1 : std::min(from.iterations, to.iterations));
    note(from.values.low);
    note(to.values.high);
    if (to.values.high <= from.values.low) {
      return false;
    }
    ranges_[depth_++] = {from.values.low, to.values.high - 1};
    return true;
  }

  const Kernel& kernel_;
  size_t own_;
  size_t depth_;
  CounterRanges ranges_;
  AlikeIterations found_;
};

}  // namespace

AlikeIterations find_alike_iterations(const Kernel& kernel, size_t position, size_t depth,
                                      const Counters& counters, int64_t left) {
  return AlikeFinder(kernel, depth, counters, left)
      .find(position + 1, kernel.code[position].as<Repeat>()->end);
}

}  // namespace tpusim::ir
