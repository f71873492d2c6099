// How each ONNX operator becomes operators of the graph: a table for each family.
#pragma once

#include <string_view>
#include <vector>

#include "sim/workload/onnx/rules/node_context.h"

namespace tpusim::onnx {

struct Rule {
  std::string_view type;
  /// Returns the node's outputs.
  Ids (*lower)(NodeContext& context);
  /// For a function that lowers several ONNX operators, the opcode that this operator computes.
  Opcode opcode = Opcode::Copy;
};

using Rules = std::vector<Rule>;

/// The rule for an ONNX operator, or null if there is none.
const Rule* find_rule(std::string_view type);

Rules attention_rules();
Rules constant_rules();
Rules elementwise_rules();
Rules indexing_rules();
Rules matmul_rules();
Rules movement_rules();
Rules quantized_rules();
Rules recurrent_rules();
Rules reduction_rules();
Rules runtime_attention_rules();
Rules runtime_rules();
Rules sequence_rules();
Rules window_rules();

}  // namespace tpusim::onnx
