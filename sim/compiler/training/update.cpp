#include "sim/compiler/training/training.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "sim/graph/editor.h"

namespace tpusim {
namespace {

/// The running averages that an optimizer keeps for each weight, and the opcode that then updates
/// the weight.
struct OptimizerRule {
  std::array<std::optional<Opcode>, 2> averages;
  Opcode step;
};

constexpr EnumArray<Optimizer, OptimizerRule, 4> kRules{{{
    {{}, Opcode::SgdStep},
    {{Opcode::Momentum}, Opcode::SgdStep},
    {{Opcode::MovingAverage, Opcode::MovingSquare}, Opcode::AdamStep},
    {{std::nullopt, Opcode::MovingSquare}, Opcode::AdamStep},  // Adafactor, except for matrices
}}};

/// Reads the rows that a step looked up, of the table and of each of its averages, and writes them
/// back in place. `averages` has the optimizer's state by name, which the table's look-ups share.
void update_rows(GraphEditor& editor, const LearnedRows& rows, const OptimizerRule& rule,
                 std::map<std::string, TensorId>& averages) {
  const Tensor table = editor.tensor(rows.table);
  const Tensor like{.shape = editor.tensor(rows.gradient).shape, .type = table.type};
  std::vector<TensorId> inputs{rows.table, rows.gradient};
  const auto update = [&](const std::string& name, TensorId whole, Opcode opcode) {
    inputs[0] = editor.add(name + "/rows", Opcode::Gather, {whole, rows.indices}, like, {0});
    const TensorId fresh = editor.add(name, opcode, inputs, like);
    editor.add(name + "/write", Opcode::ScatterWindows, {fresh, rows.indices}, like, {0});
    inputs.push_back(fresh);
  };
  for (const std::optional<Opcode> average : rule.averages) {
    if (average) {
      const std::string name = table.name + "/" + std::string(info(*average).name);
      const auto [state, is_new] = averages.try_emplace(name);
      if (is_new) {
        state->second =
            editor.add_tensor({name, table.shape, table.type, TensorKind::OptimizerState});
      }
      update(name, state->second, *average);
    }
  }
  update(table.name + "/update", rows.table, rule.step);
}

/// Adafactor (Shazeer and Stern, 2018) averages a matrix's squared gradient only by row and by
/// column, and scales its step by the norms of the step and of the matrix. A flat shard has no
/// rows, so one average stands for its share of both.
void update_factored(GraphEditor& editor, TensorId id, TensorId gradient) {
  const Tensor weight = editor.tensor(id);
  std::vector<int> axes(weight.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::vector<TensorId> factors{gradient};
  for (const int axis : std::span(axes).last(std::min<size_t>(2, axes.size()))) {
    Tensor state{weight.name + (axis == axes.back() ? "/rows" : "/columns"), weight.shape,
                 weight.type, TensorKind::OptimizerState};
    state.shape[axis] = 1;
    const TensorId squares =
        editor.add(state.name + "/squares", Opcode::ReduceNorm, {gradient}, state, {axis});
    factors.push_back(
        editor.update(state.name, Opcode::MovingAverage, {editor.add_tensor(state), squares}));
  }
  const TensorId step = editor.add(weight.name + "/step", Opcode::Mul, factors, weight);
  const TensorId norms = editor.add(weight.name + "/norms", Opcode::ReduceDot, {step, id},
                                    {.type = DataType::Float32}, axes);
  editor.update(weight.name + "/update", Opcode::SgdStep, {id, step, norms});
}

}  // namespace

void add_update(Graph& graph, const Trainables& trainables, const CompileOptions& options,
                const CompilerPolicy& policy) {
  const auto& [learned, running, sparse] = trainables;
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
    if (options.optimizer == Optimizer::Adafactor &&
        (weight.shape.size() > 1 || weight.shards[MeshAxis::Fsdp] > 1)) {
      update_factored(editor, one.weight, inputs[1]);
      continue;
    }
    for (const std::optional<Opcode> average : rule.averages) {
      if (average) {
        const std::string name = weight.name + "/" + std::string(info(*average).name);
        // In a fused update, each operator reads the results of all the earlier ones, so that they
        // join one loop.
        inputs[0] =
            editor.add_tensor({name, weight.shape, weight.type, TensorKind::OptimizerState});
        inputs.push_back(editor.update(
            name, *average, policy.fused_update ? inputs : std::vector{inputs[0], inputs[1]}));
      }
    }
    inputs[0] = one.weight;
    if (!policy.fused_update && rule.averages[0]) {
      inputs.erase(inputs.begin() + 1);
    }
    editor.update(weight.name + "/update", rule.step, inputs);
  }
  std::map<std::string, TensorId> averages;
  for (const LearnedRows& rows : sparse) {
    update_rows(editor, rows, rule, averages);
  }
  for (const RunningStatistic& statistic : running) {
    editor.update(editor.tensor(statistic.average).name + "/update", Opcode::MovingAverage,
                  {statistic.average, statistic.moments});
  }
}

}  // namespace tpusim
