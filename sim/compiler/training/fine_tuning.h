#pragma once

#include "sim/compiler/passes/options.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// Adds the adapters of `options.lora`, and freezes every other parameter that no pattern of
/// `options.trainable` matches. Throws InputError if a pattern matches no parameter, or if LoRA
/// finds no projection to adapt.
void choose_trainables(Graph& graph, const CompileOptions& options);

}  // namespace tpusim
