#include "sim/compiler/layers/layer_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sim/compiler/kernels/kernels.h"
#include "sim/compiler/memory/live_ranges.h"
#include "sim/compiler/passes/eager.h"

namespace tpusim {
namespace {

class LayerBuilder {
 public:
  explicit LayerBuilder(TaskSource source)
      : source_(std::move(source)),
        graph_(source_.graph),
        placements_(source_.placements),
        views_(graph_.tensors.size()) {
    for (const Operator& op : graph_.operators) {
      if (placements_.is_view(op)) {
        views_[placements_[op.result()].storage].push_back(op.name);
      }
    }
  }

  Layer build_next() {
    const FusedGroup& group = source_.group();
    const Operator& main = source_.main();
    const auto* collective = std::get_if<CollectiveAttrs>(&main.attributes);
    const bool once = main.phase == Phase::Update || (collective && collective->of_gradients);
    const auto* attention = std::get_if<AttentionAttrs>(&main.attributes);
    const int64_t macs = useful_macs(graph_, main) / main.copies;
    Layer layer{
        .name = layer_name(graph_, group),
        .op = std::string(info(main.opcode).name) +
              (main.is_gradient && !group.matrix ? "_grad" : ""),
        .members = members(group),
        .shapes =
            collective ? fmt::format("{} bytes", sent_bytes(graph_, main).count()) : shapes(main),
        .macs = group.repeated ? 0 : macs,
        .recomputed_macs =
            (group.repeated ? macs : 0) + (attention ? attention->recomputed_macs() : 0),
        .phase = collective ? Phase::Exchange : (group.repeated ? Phase::Backward : main.phase),
        .runs = once ? 1 : source_.options.accumulate.value_or(1)};
    if (source_.chip.compiler.is_eager && !collective) {
      layer.dispatches = dispatches(group);
    }
    for (size_t kind = 0; !layer.task; ++kind) {
      layer.task = kKernels[kind](source_);
    }
    const auto index = static_cast<int>(source_.index++);
    for (const TensorId id : group.writes) {
      source_.written_by[id] = index;
    }
    for (size_t i = 0; collective && collective->of_gradients && i < main.inputs.size(); ++i) {
      source_.written_by[placements_[main.inputs[i]].storage] = index;
    }
    return layer;
  }

 private:
  /// The optimizer has one kernel of each kind, for all tensors together.
  std::optional<int64_t> dispatches(const FusedGroup& group) {
    const Operator& last = graph_.operators[group.ops.back()];
    if (last.phase == Phase::Update) {
      return update_kernels_.insert(last.opcode).second ? std::optional(1) : std::nullopt;
    }
    return is_dispatched(graph_, last) ? 1 : 0;
  }

  /// A view is listed with the first layer that touches its storage.
  std::vector<std::string> members(const FusedGroup& group) {
    std::vector<std::string> names;
    const auto add_views = [&](TensorId id) {
      for (std::string& name : std::exchange(views_[placements_[id].storage], {})) {
        names.push_back(std::move(name));
      }
    };
    for (const size_t index : group.ops) {
      const Operator& op = graph_.operators[index];
      std::ranges::for_each(op.inputs, add_views);
      names.push_back(op.name);
      std::ranges::for_each(op.results, add_views);
    }
    return names;
  }

  [[nodiscard]] std::string shapes(const Operator& op) const {
    std::string text;
    for (const TensorId input : op.inputs) {
      text += (text.empty() ? "" : ", ") + format_shape(graph_.tensor(input).shape);
    }
    return text + " -> " + format_shape(graph_.tensor(op.result()).shape);
  }

  TaskSource source_;
  const Graph& graph_;
  const Placements& placements_;
  /// For each storage, the names of its views that no layer lists yet.
  std::vector<std::vector<std::string>> views_;
  std::set<Opcode> update_kernels_;
};

}  // namespace

std::vector<Layer> build_layers(const Graph& graph, const Placements& placements,
                                const std::vector<FusedGroup>& groups, const ChipConfig& chip,
                                const CompileOptions& options, const Mesh& mesh,
                                const BlockValues& values) {
  const Liveness liveness(graph, placements, groups);
  LayerBuilder builder({graph, placements, groups, chip, options, values, Torus(chip, mesh),
                        Users(graph), liveness.ends(liveness.own_order()),
                        std::vector<int>(graph.tensors.size(), -1)});
  std::vector<Layer> layers;
  layers.reserve(groups.size());
  while (layers.size() < groups.size()) {
    layers.push_back(builder.build_next());
  }
  return layers;
}

}  // namespace tpusim
