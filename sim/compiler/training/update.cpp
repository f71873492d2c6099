#include "sim/compiler/training/training.h"

#include <algorithm>

#include "sim/graph/editor.h"

namespace tpusim {
namespace {

/// The running averages that an optimizer keeps for each weight, and the opcode that then updates
/// the weight.
struct OptimizerRule {
  std::array<std::optional<Opcode>, 2> averages;
  Opcode step;
};

constexpr EnumArray<Optimizer, OptimizerRule, 3> kRules{{{
    {{}, Opcode::SgdStep},
    {{Opcode::Momentum}, Opcode::SgdStep},
    {{Opcode::MovingAverage, Opcode::MovingSquare}, Opcode::AdamStep},
}}};

}  // namespace

void add_update(Graph& graph, const Trainables& trainables, const CompileOptions& options) {
  const auto& [learned, running] = trainables;
  GraphEditor editor(graph, Phase::Update);
  // With a scaled loss, no weight may change until every gradient is known to be finite.
  const bool scaled = options.precision == Precision::MixedFloat16;
  for (size_t i = 0; scaled && i < learned.size(); ++i) {
    editor.add(editor.tensor(learned[i].weight).name + "/check", Opcode::AllFinite,
               {learned[i].gradient}, {.type = DataType::Float32});
  }
  const OptimizerRule& rule = kRules[options.optimizer.value_or(Optimizer::Momentum)];
  for (const Learned& one : learned) {
    const Tensor weight = editor.tensor(one.weight);
    std::vector<TensorId> inputs{
        one.weight, scaled
                        ? editor.add(weight.name + "/unscale", Opcode::Mul, {one.gradient}, weight)
                        : one.gradient};
    for (const std::optional<Opcode> average : rule.averages) {
      if (average) {
        const std::string name = weight.name + "/" + std::string(info(*average).name);
        // Each operator of the update reads the results of all the earlier ones, so that they are
        // fused into one loop.
        inputs[0] =
            editor.add_tensor({name, weight.shape, weight.type, TensorKind::OptimizerState});
        inputs.push_back(editor.update(name, *average, inputs));
      }
    }
    inputs[0] = one.weight;
    editor.update(weight.name + "/update", rule.step, inputs);
  }
  for (const RunningStatistic& statistic : running) {
    editor.update(editor.tensor(statistic.average).name + "/update", Opcode::MovingAverage,
                  {statistic.average, statistic.moments});
  }
}

}  // namespace tpusim
