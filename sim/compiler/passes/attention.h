// Marks attention's scores, and replaces attention with one kernel.
#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

void mark_scores(Graph& graph);

/// Replaces each site with one operator, and warns if there is none.
void use_flash_attention(Graph& graph);

/// Flash attention's second result, which its gradient needs: the log-sum-exp of each row of
/// scores.
Tensor log_sum_exp_of(const Operator& forward);

/// One of the two kernels of flash attention's gradient, without its results: that for the queries,
/// or that for the keys and values. Each recomputes the scores. `forward` has both of its results.
Operator attention_gradient(Operator forward, TensorId from_result, bool of_keys);

}  // namespace tpusim
