#include "sim/compiler/training/update.h"

#include <algorithm>
#include <set>

#include "sim/graph/editor.h"

namespace tpusim {
namespace {

const Tensor kScalar{.type = DataType::Float32};

/// The running averages that each optimizer keeps for a weight, and the function that then steps
/// it.
struct OptimizerRule {
  std::array<std::string_view, 2> averages;
  std::string_view step;
};

constexpr EnumArray<Optimizer, OptimizerRule, 3> kRules{{{
    {{}, "sgd_step"},
    {{"momentum"}, "sgd_step"},
    {{"moving_average", "moving_square"}, "adam_step"},
}}};

}  // namespace

void add_exchange(Graph& graph, const std::vector<Learned>& learned, const LinkSpec& link) {
  std::set<TensorId> pending;
  for (const Learned& one : learned) {
    pending.insert(one.gradient);
  }
  GraphEditor editor(graph, Phase::Exchange);
  std::vector<TensorId> bucket;
  Bytes bytes;
  int sent = 0;
  const auto send = [&] {
    const std::string name =
        link.overlap ? "gradients/exchange" + std::to_string(sent++) : "gradients/exchange";
    editor.add(name, "all_reduce", std::exchange(bucket, {}), kScalar);
    graph.operators.back().is_gradient = true;
    bytes = {};
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    const TensorId made = graph.operators.emplace_back(std::move(op)).output;
    if (pending.erase(made) > 0) {
      bucket.push_back(made);
      bytes +=
          Bytes(element_count(graph.tensor(made).shape) * element_bytes(graph.tensor(made).type));
    }
    if (link.overlap && bytes >= link.bucket && !pending.empty()) {
      send();
    }
  }
  if (!bucket.empty()) {
    send();
  }
}

void add_update(Graph& graph, const std::vector<Learned>& learned,
                const std::vector<RunningStatistic>& running, const CompileOptions& options) {
  GraphEditor editor(graph, Phase::Update);
  // With a scaled loss, no weight may change until every gradient is known to be finite.
  const bool scaled = options.precision == Precision::MixedFloat16;
  for (size_t i = 0; scaled && i < learned.size(); ++i) {
    editor.add(editor.tensor(learned[i].weight).name + "/check", "all_finite",
               {learned[i].gradient}, kScalar);
  }
  const OptimizerRule& rule = kRules[options.optimizer.value_or(Optimizer::Momentum)];
  for (const Learned& one : learned) {
    const Tensor weight = editor.tensor(one.weight);
    std::vector<TensorId> inputs{
        one.weight, scaled ? editor.add(weight.name + "/unscale", "mul", {one.gradient}, weight)
                           : one.gradient};
    for (const std::string_view average : rule.averages) {
      if (!average.empty()) {
        const std::string name = weight.name + "/" + std::string(average);
        // Each step takes all of the earlier ones, which keeps them in one loop.
        inputs[0] =
            editor.add_tensor({name, weight.shape, weight.type, TensorKind::OptimizerState});
        inputs.push_back(editor.update(name, std::string(average), inputs));
      }
    }
    inputs[0] = one.weight;
    editor.update(weight.name + "/update", std::string(rule.step), inputs);
  }
  for (const RunningStatistic& statistic : running) {
    editor.update(editor.tensor(statistic.average).name + "/update", "moving_average",
                  {statistic.average, statistic.moments});
  }
}

}  // namespace tpusim
