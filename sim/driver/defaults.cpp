#include "sim/driver/defaults.h"

#include "sim/graph/recognition/attention_sites.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

std::optional<Precision> usual_precision(const Graph& graph, const MxuSpec& mxu, bool train) {
  const DataType multiplied = mxu.multiplied_type(DataType::BFloat16);
  if (train && graph.has_open_types) {
    const bool needs_float16 = multiplied != DataType::BFloat16 && mxu.rate[DataType::Float16] > 0;
    return needs_float16 ? Precision::MixedFloat16 : Precision::MixedBFloat16;
  }
  if (!train && !graph.is_training_step() && mxu.multiplies_only_integers()) {
    return multiplied == DataType::Int8 ? Precision::Int8 : Precision::Int4;
  }
  return std::nullopt;
}

}  // namespace

CompileOptions with_defaults(CompileOptions options, const Graph& graph, const MxuSpec& mxu) {
  require((!options.remat && !options.checkpoint) || options.train || graph.is_training_step(),
          "--{0} has no effect without --train; add --train, or leave --{0} out",
          options.checkpoint ? "checkpoint" : (options.remat == true ? "remat" : "no-remat"));
  // A training step has about five times the operators of its forward pass, and takes about five
  // times the host memory to simulate.
  constexpr size_t kMaxTrainedOperators = 100'000;
  require(!options.train || graph.operators.size() <= kMaxTrainedOperators,
          "--train: {} has {} operators, and the limit for training is {}; simulate fewer layers, "
          "since the time and the memory grow in line with their number",
          graph.name, graph.operators.size(), kMaxTrainedOperators);
  if (!options.precision) {
    options.precision = usual_precision(graph, mxu, options.train);
  }
  if (options.train && !options.optimizer) {
    options.optimizer = find_attention(graph).empty() ? Optimizer::Momentum : Optimizer::Adam;
  }
  return options;
}

}  // namespace tpusim
