// Attention as one operator, and its mask.
#pragma once

#include <cstdint>
#include <optional>
#include "sim/graph/opcodes.h"

namespace tpusim {

/// A query attends to no key at a later position. The last query is at the position of the last
/// key.
struct CausalMask {
  /// The most keys that a query attends to, or 0 for no limit.
  int64_t window = 0;
  /// The windows are fixed, consecutive chunks instead of sliding, and a query attends only to keys
  /// in its own chunk.
  bool is_chunked = false;

  bool operator==(const CausalMask&) const = default;
};

/// The tokens from `begin` up to, but not including, `end`.
struct TokenRange {
  int64_t begin = 0;
  int64_t end = 0;
};

enum class AttentionForm : uint8_t { Forward, QueryGradient, KeyGradient };

/// The inputs are the queries, the keys, the values and any terms that are added to the scores. In
/// a gradient form, the gradient of the result comes before these inputs, and the forward result
/// and each row's log-sum-exp come after them.
struct AttentionAttrs {
  AttentionForm form = AttentionForm::Forward;
  /// `groups` is the number of examples times the number of KV heads, and `heads` is the number of
  /// query heads that share each KV head.
  int64_t groups = 1;
  int64_t heads = 1;
  int64_t queries = 1;
  int64_t keys = 1;
  /// The number of features in a key, and in a value.
  int64_t depth = 1;
  int64_t value_depth = 1;
  std::optional<CausalMask> mask;
  /// The cost of scaling, capping and masking one score.
  ElementCost on_scores;

  /// The keys that any of the given queries attends to, and the queries that attend to any of the
  /// given keys.
  [[nodiscard]] TokenRange keys_of(TokenRange some_queries) const;
  [[nodiscard]] TokenRange queries_of(TokenRange some_keys) const;
  /// The MACs, leaving out masked scores and the scores that a gradient recomputes.
  [[nodiscard]] int64_t useful_macs() const;
  /// The MACs that a gradient repeats: both gradients compute the scores again, and the second also
  /// the scores' gradients.
  [[nodiscard]] int64_t recomputed_macs() const;

  bool operator==(const AttentionAttrs&) const = default;
};

}  // namespace tpusim
