// The graphs of the steps that serve a decoder.
#pragma once

#include "sim/driver/run_options.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// The options of a step. Step 0 is the prefill, which gives the first token, and each later one
/// decodes one more.
RunOptions step_options(RunOptions options, int64_t prompt, int64_t step);

/// Edits a decoder's graph so that it computes logits only for the last token of each example.
void keep_last_logits(Graph& graph);

/// The step's graph, with only those logits. Throws InputError.
Graph load_decoder(const RunOptions& options);

/// Starts the names of the operators that add_sampling() adds.
inline constexpr std::string_view kSampling = "sampling/";

/// Draws a token from each example's logits: a softmax, a random number for each word, and the
/// largest result.
void add_sampling(Graph& graph);

}  // namespace tpusim
