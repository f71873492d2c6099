#include "sim/graph/attention.h"

#include <algorithm>
#include "models/base/integer.h"

namespace tpusim {

TokenRange AttentionAttrs::keys_of(TokenRange some_queries) const {
  if (!mask) {
    return {0, keys};
  }
  const auto [window, is_chunked] = *mask;
  const int64_t first = some_queries.begin + keys - queries;
  const int64_t begin = window == 0 ? 0 : first - (is_chunked ? first % window : window - 1);
  return {std::max<int64_t>(0, begin), some_queries.end + keys - queries};
}

TokenRange AttentionAttrs::queries_of(TokenRange some_keys) const {
  if (!mask) {
    return {0, queries};
  }
  const int64_t window = mask->window == 0 ? keys : std::min(keys, mask->window);
  const int64_t end =
      mask->is_chunked ? round_up(some_keys.end, window) : some_keys.end + window - 1;
  return {std::max<int64_t>(0, some_keys.begin - (keys - queries)),
          std::clamp<int64_t>(end - (keys - queries), 1, queries)};
}

int64_t AttentionAttrs::useful_macs() const {
  int64_t pairs = checked_mul(queries, keys);
  if (mask) {
    const int64_t window = mask->window == 0 ? keys : std::min(keys, mask->window);
    const auto triangle = [](int64_t side) { return Int128{side} * (side + 1) / 2; };
    const auto seen_before = [&, is_chunked = mask->is_chunked](int64_t position) {
      return is_chunked ? position / window * triangle(window) + triangle(position % window)
                        : triangle(std::min(position, window)) +
                              Int128{std::max<int64_t>(0, position - window)} * window;
    };
    pairs = static_cast<int64_t>(seen_before(keys) - seen_before(keys - queries));
  }
  return checked_mul(checked_mul(pairs, groups * heads), depth + value_depth);
}

int64_t AttentionAttrs::recomputed_macs() const {
  if (form == AttentionForm::Forward) {
    return 0;
  }
  const int64_t pairs = useful_macs() / (depth + value_depth);
  return pairs * (form == AttentionForm::KeyGradient ? depth + value_depth : depth);
}

}  // namespace tpusim
