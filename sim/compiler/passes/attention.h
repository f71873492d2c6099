// Marks attention's scores, and replaces attention with one kernel.
#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

void mark_scores(Graph& graph);

/// Replaces each site with one operator, and warns if there is none.
void use_flash_attention(Graph& graph);

}  // namespace tpusim
