#include "sim/driver/defaults.h"

#include "sim/graph/recognition/attention_sites.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

std::optional<Precision> usual_precision(const Graph& graph, const MxuSpec& mxu, bool train) {
  const DataType multiplied = mxu.multiplied_type(DataType::BFloat16);
  const bool needs_float16 = mxu.half_type() == DataType::Float16;
  if (train && graph.has_open_types) {
    return needs_float16 ? Precision::MixedFloat16 : Precision::MixedBFloat16;
  }
  if (mxu.leaves_to_vector(DataType::BFloat16) && !train && !graph.is_training_step() &&
      std::ranges::count(graph.tensors, DataType::BFloat16, &Tensor::type) > 0) {
    return Precision::Float16;
  }
  if (!train && !graph.is_training_step() && mxu.multiplies_only_integers()) {
    return multiplied == DataType::Int8 ? Precision::Int8 : Precision::Int4;
  }
  return std::nullopt;
}

}  // namespace

CompileOptions with_defaults(CompileOptions options, const Graph& graph, const ChipConfig& chip) {
  require((!options.remat && !options.checkpoint) || options.train || graph.is_training_step(),
          "--{0} has no effect without --train; add --train, or leave --{0} out",
          options.checkpoint ? "checkpoint" : (options.remat == true ? "remat" : "no-remat"));
  require(!options.offload || options.train || graph.is_training_step(),
          "--offload has no effect without --train; add --train, or leave --offload out");
  // A training step has about five times the operators of its forward pass, and takes about five
  // times the host memory to simulate.
  constexpr size_t kMaxTrainedOperators = 100'000;
  require(!options.train || graph.operators.size() <= kMaxTrainedOperators,
          "--train: {} has {} operators, and the limit for training is {}; simulate fewer layers, "
          "since the time and the memory grow in line with their number",
          graph.name, graph.operators.size(), kMaxTrainedOperators);
  if (!options.precision) {
    options.precision = usual_precision(graph, chip.hardware.mxu, options.train);
  }
  if (options.train && !options.optimizer) {
    options.optimizer = find_attention(graph).empty() ? Optimizer::Momentum : Optimizer::Adam;
  }
  // PyTorch recomputes nothing unless it is told to.
  if (options.compiler.value_or(chip.compiler.mode) == CompilerMode::Eager && !options.checkpoint &&
      (options.train || graph.is_training_step())) {
    options.remat = options.remat.value_or(false);
  }
  return options;
}

}  // namespace tpusim
