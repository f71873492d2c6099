#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {

const Rule* find_rule(std::string_view type) {
  static const auto kRules = [] {
    std::map<std::string_view, Rule> rules;
    for (const auto family :
         {attention_rules, recurrent_rules, constant_rules, elementwise_rules, indexing_rules,
          matmul_rules, movement_rules, quantized_rules, reduction_rules, runtime_attention_rules,
          runtime_rules, sequence_rules, window_rules}) {
      for (const Rule& rule : family()) {
        rules.emplace(rule.type, rule);
      }
    }
    return rules;
  }();
  const auto found = kRules.find(type);
  return found == kRules.end() ? nullptr : &found->second;
}

}  // namespace tpusim::onnx
