// Attention as one operator, and its mask.
#pragma once

#include <cstdint>
#include <optional>
#include "sim/graph/opcodes.h"

namespace tpusim {

/// A query sees no later key. The last query stands at the last key.
struct CausalMask {
  /// The most keys that a query sees; 0 for no limit.
  int64_t window = 0;
  /// Windows lie end to end instead of sliding, and a query sees only its own.
  bool is_chunked = false;

  bool operator==(const CausalMask&) const = default;
};

/// From `begin` up to `end`.
struct TokenRange {
  int64_t begin = 0;
  int64_t end = 0;
};

enum class AttentionForm : uint8_t { Forward, QueryGradient, KeyGradient };

/// The inputs are queries, keys, values and any terms of the scores. A gradient has the gradient of
/// the result before them, and the result and each row's log-sum-exp after them.
struct AttentionAttrs {
  AttentionForm form = AttentionForm::Forward;
  /// Examples times heads of keys, and the heads of queries that share each.
  int64_t groups = 1;
  int64_t heads = 1;
  int64_t queries = 1;
  int64_t keys = 1;
  /// The features of a key, and of a value.
  int64_t depth = 1;
  int64_t value_depth = 1;
  std::optional<CausalMask> mask;
  /// What scales, caps and masks a score.
  ElementCost on_scores;

  /// Those that any of the others can see, or be seen by.
  [[nodiscard]] TokenRange keys_of(TokenRange some_queries) const;
  [[nodiscard]] TokenRange queries_of(TokenRange some_keys) const;
  /// Without masked scores, and without those that a gradient finds again.
  [[nodiscard]] int64_t useful_macs() const;

  bool operator==(const AttentionAttrs&) const = default;
};

}  // namespace tpusim
