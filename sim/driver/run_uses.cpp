#include "sim/driver/run_uses.h"

#include <array>

namespace tpusim {
namespace {

/// The uses that a program's commands show.
constexpr std::array kUsesOfCommands{Use::Transcendentals, Use::CrossLaneWork, Use::Gathers,
                                     Use::Scatters, Use::Collectives};

class UseFinder {
 public:
  UseFinder(const Compilation& compiled, const ChipConfig& chip)
      : graph_(compiled.graph), mxu_(chip.hardware.mxu) {
    for (const Operator& op : graph_.operators) {
      add_operator(op);
    }
    for (const Tensor& tensor : graph_.tensors) {
      note(Use::Float16Tensors, tensor.type == DataType::Float16);
      note(Use::SparseWeights, tensor.packing.sparsity.is_sparse());
    }
    for (const Layer& layer : compiled.layers_as<ScheduledLayer>()) {
      if (const LoopNest* nest = layer.task->loops()) {
        add_nest(*nest);
      }
    }
    const std::set<Use> lacking = lacking_uses(compiled.program);
    for (const Use use : kUsesOfCommands) {
      note(use, !lacking.contains(use));
    }
    note(Use::TensorParallelism, compiled.mesh[MeshAxis::Tensor] > 1);
    note(Use::Slices, compiled.mesh[MeshAxis::Slices] > 1);
    note(Use::Launch, compiled.options.timing != Timing::Kernel);
    note(Use::Update, compiled.options.train);
    note(Use::OwnCompilerMode, !compiled.options.compiler);
    const CompilerPolicy& policy = compiled.chip.compiler;
    note(Use::Dispatch, policy.is_eager);
    note(Use::KeptTensors, !policy.is_eager);
    note(Use::XlaRules, compiled.options.compiler.value_or(policy.mode) != CompilerMode::Best ||
                            policy != policy.without_xla() || chip.compiler == policy);
  }

  [[nodiscard]] std::set<Use> lacking() const {
    std::set<Use> lacking;
    for (auto use = static_cast<size_t>(kFirstUseOfRun); use < kUses; ++use) {
      if (!found_.values[use]) {
        lacking.insert(static_cast<Use>(use));
      }
    }
    return lacking;
  }

 private:
  void note(Use use, bool is_used) { found_[use] = found_[use] || is_used; }

  void add_operator(const Operator& op) {
    note(Use::Convolutions, op.kind() == OpKind::Convolution);
    if (const auto* convolution = std::get_if<ConvolutionAttrs>(&op.attributes)) {
      note(Use::DepthwiseConvolutions, convolution->groups > 1);
    } else if (const auto* labels = std::get_if<MatmulLabels>(&op.attributes)) {
      note(Use::Experts, !labels->expert_rows.empty());
    } else if (const auto* collective = std::get_if<CollectiveAttrs>(&op.attributes)) {
      note(Use::GradientExchange, collective->of_gradients);
    }
    if (op.runs_on_arrays() || op.kind() == OpKind::Attention) {
      const DataType lhs = graph_.tensor(op.inputs[0]).type;
      for (const TensorId id : op.inputs) {
        const DataType type = graph_.tensor(id).type;
        add_multiplied(type);
        add_multiplied(mxu_.multiplied_type(type));
        note(Use::MixedWidths, element_bits(type) <= 8 && (type != lhs || mxu_.rate[type] == 0));
        note(Use::MixedWidths, element_bits(lhs) <= 8 && type != lhs);
      }
    }
  }

  void add_multiplied(DataType type) {
    note(Use::Products, true);
    note(Use::BFloat16Products, type == DataType::BFloat16);
    note(Use::Float16Products, type == DataType::Float16);
    note(Use::Float32Products, type == DataType::Float32);
    note(Use::Int8Products, type == DataType::Int8);
    note(Use::Float8Products, is_fp8(type));
    note(Use::Int4Products, type == DataType::Int4);
    note(Use::ProductsOfAccumulator,
         is_floating(mxu_.multiplied_type(type)) == is_floating(mxu_.accumulator));
    note(Use::NarrowProducts, element_bits(type) <= 8);
  }

  void add_nest(const LoopNest& nest) {
    for (const Axis& axis : nest.axes) {
      note(Use::GroupsOfProducts, axis.role == Role::Group && axis.extent > 1);
    }
  }

  const Graph& graph_;
  const MxuSpec& mxu_;
  EnumArray<Use, bool, kUses> found_{};
};

}  // namespace

std::set<Use> lacking_uses(const ir::Program& program) {
  std::set<Use> lacking(kUsesOfCommands.begin(), kUsesOfCommands.end());
  const auto note = [&](Use use, bool is_used) {
    if (is_used) {
      lacking.erase(use);
    }
  };
  note(Use::Collectives, !std::ranges::all_of(program.collectives, &Collective::uses_host,
                                              &ir::NamedCollective::collective));
  for (const ir::Kernel& kernel : program.kernels) {
    for (const ir::Instruction& instruction : kernel.code) {
      const auto* operation = instruction.as<ir::Operation>();
      if (const auto* work = operation ? std::get_if<VectorWork>(&operation->work) : nullptr) {
        note(Use::Transcendentals, work->transcendental > 0);
        note(Use::CrossLaneWork, work->cross_lane > 0);
        note(Use::Gathers, work->gathers > 0);
        note(Use::Scatters, work->scatters > 0);
      }
    }
  }
  return lacking;
}

std::set<Use> lacking_uses(const Compilation& compiled, const ChipConfig& chip) {
  return UseFinder(compiled, chip).lacking();
}

}  // namespace tpusim
