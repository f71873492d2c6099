#include "sim/workload/common/positions.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

using Operands = std::vector<std::optional<IndexPattern>>;

bool is_uniform(const IndexPattern& pattern) {
  return !pattern.band && std::ranges::all_of(pattern.steps, [](double step) { return step == 0; });
}

/// The size of the axis along which the pattern takes this step.
int64_t size_along(const IndexPattern& pattern, const Shape& shape, double step) {
  return shape[std::ranges::find(pattern.steps, step) - pattern.steps.begin()];
}

/// The diagonal on which the last query meets the last key.
double last_diagonal(const IndexPattern& pattern, const Shape& shape) {
  return real(size_along(pattern, shape, 1) - size_along(pattern, shape, -1));
}

/// Sums, differences and conversions of positions are positions again.
std::optional<IndexPattern> add_positions(const std::vector<IndexPattern>& terms,
                                          const ElementFunction& function) {
  std::vector<double> first(terms.size());
  std::ranges::transform(terms, first.begin(), &IndexPattern::offset);
  const std::optional<double> offset = function(first);
  if (!offset) {
    return std::nullopt;
  }
  IndexPattern sum{.offset = *offset};
  for (size_t axis = 0; axis < terms[0].steps.size(); ++axis) {
    std::vector<double> next(terms.size());
    std::ranges::transform(terms, next.begin(), [&](const IndexPattern& term) {
      return term.offset + term.steps[axis];
    });
    sum.steps.push_back(function(next).value_or(*offset) - *offset);
  }
  return sum;
}

/// An ordering of rows against columns parts the array along a diagonal. The band is the side that
/// has the last diagonal, since attention never hides a token from itself.
std::optional<IndexPattern> compare_positions(const IndexPattern& lhs, const IndexPattern& rhs,
                                              const Shape& shape, const ElementFunction& function) {
  IndexPattern result{lhs.steps};
  std::ranges::transform(lhs.steps, rhs.steps, result.steps.begin(), std::minus());
  const auto count = [&](double step) { return std::ranges::count(result.steps, step); };
  if (count(1) != 1 || count(-1) != 1 || count(0) + 2 != std::ssize(shape)) {
    return std::nullopt;
  }
  const double sign = *std::ranges::find_if(result.steps, [](double step) { return step != 0; });
  std::ranges::for_each(result.steps, [&](double& step) { step *= sign; });
  const double tie = (rhs.offset - lhs.offset) * sign;
  const auto at = [&](double diagonal) { return function({(diagonal - tie) * sign, 0}); };
  if (tie != std::round(tie) || at(tie - 1) == at(tie + 1)) {
    return std::nullopt;
  }
  const double edge = at(tie) == at(tie + 1) ? tie : tie + 1;
  result.band = last_diagonal(result, shape) >= edge
                    ? IndexPattern::Band{edge, HUGE_VAL, at(edge), at(edge - 1)}
                    : IndexPattern::Band{-HUGE_VAL, edge - 1, at(edge - 1), at(edge)};
  return result;
}

/// The one element that the function gives in every case, if there is one. In a case, each banded
/// operand is inside or outside its band, and each unknown element is 1 or 0.
std::optional<double> common_element(const Operands& operands, bool is_inside,
                                     const ElementFunction& function) {
  std::optional<double> common;
  for (size_t choice = 0; choice < size_t{1} << (2 * operands.size()); ++choice) {
    std::vector<double> elements;
    bool is_within_all = true;
    for (size_t at = 0; at < operands.size(); ++at) {
      const std::optional<IndexPattern>& pattern = operands[at];
      const bool is_within = (choice >> (2 * at) & 1) == 0;
      std::optional<double> element;
      if (pattern && pattern->band) {
        element = is_within ? pattern->band->inside : pattern->band->outside;
        is_within_all &= is_within;
      } else if (pattern && is_uniform(*pattern)) {
        element = pattern->offset;
      }
      const bool is_true = (choice >> (2 * at) & 2) == 0;
      elements.push_back(element.value_or(is_true ? 1 : 0));
    }
    if (is_within_all == is_inside) {
      const std::optional<double> element = function(elements);
      if (!element || common.value_or(*element) != *element) {
        return std::nullopt;
      }
      common = element;
    }
  }
  return common;
}

std::optional<IndexPattern> combine_bands(IndexPattern result, const Operands& operands,
                                          const ElementFunction& function) {
  IndexPattern::Band band{-HUGE_VAL, HUGE_VAL, common_element(operands, true, function),
                          common_element(operands, false, function)};
  for (const std::optional<IndexPattern>& pattern : operands) {
    if (pattern && pattern->band) {
      if (pattern->steps != result.steps) {
        return std::nullopt;
      }
      band.least = std::max(band.least, pattern->band->least);
      band.most = std::min(band.most, pattern->band->most);
    }
  }
  result.band = band;
  return band.outside && band.inside != band.outside ? std::optional(result) : std::nullopt;
}

}  // namespace

std::optional<IndexPattern> combine_patterns(Opcode opcode, const Shape& shape,
                                             const Operands& operands,
                                             const ElementFunction& function) {
  using enum Opcode;
  constexpr size_t kMostOperands = 3;
  std::vector<IndexPattern> known;
  for (const std::optional<IndexPattern>& pattern : operands) {
    if (pattern && pattern->band) {
      // Minus infinity absorbs whatever is added to it, but the sum is more than a mask.
      const bool adds_bias = opcode == Add && !std::ranges::all_of(operands, [](const auto& each) {
                               return each.has_value();
                             });
      return operands.size() > kMostOperands || adds_bias
                 ? std::nullopt
                 : combine_bands(*pattern, operands, function);
    }
    if (pattern) {
      known.push_back(*pattern);
    }
  }
  if (known.size() < operands.size()) {
    return std::nullopt;
  }
  if (opcode == Add || opcode == Sub || opcode == Neg || opcode == Convert ||
      std::ranges::all_of(known, is_uniform)) {
    return add_positions(known, function);
  }
  return opcode == Compare && known.size() == 2
             ? compare_positions(known[0], known[1], shape, function)
             : std::nullopt;
}

std::optional<CausalMask> mask_of(const IndexPattern& pattern, const Shape& shape) {
  if (!pattern.band) {
    return std::nullopt;
  }
  const double last = last_diagonal(pattern, shape);
  // A square mask may have the keys along its rows.
  if (pattern.band->least != last && (pattern.band->most != 0 || last != 0)) {
    return std::nullopt;
  }
  const double window = pattern.band->most - pattern.band->least + 1;
  return CausalMask{window < real(size_along(pattern, shape, -1)) ? std::llround(window) : 0};
}

}  // namespace tpusim
