// A collective. The links run it beside other layers, so it has no tiles, and its own code only
// prefetches: lowering adds the commands that start and await it to the program.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sim/compiler/kernels/kernels.h"

namespace tpusim {
namespace {

std::string axis_names(const Mesh& among) {
  std::string names;
  for (size_t axis = 0; axis < among.values.size(); ++axis) {
    if (among.values[axis] > 1) {
      names += fmt::format("{}{}", names.empty() ? "" : "+", kMeshAxisNames.values[axis]);
    }
  }
  return names;
}

class CollectiveTask final : public Task {
 public:
  explicit CollectiveTask(LayerCollective collective) : collective_(std::move(collective)) {}

  [[nodiscard]] std::shared_ptr<Task> clone() const override {
    return std::make_shared<CollectiveTask>(*this);
  }
  [[nodiscard]] bool same_work(const Task& task) const override {
    return task.collective() != nullptr;
  }
  void visit_streams(const StreamVisitor& /*visit*/) const override {}
  void edit_streams(const StreamEditor& /*edit*/) override {}
  void narrow(const Cut& /*cut*/, int64_t /*index*/) override {}
  void search_tilings(const TilingSearch& search) const override { search.shortlist.offer({}); }
  void lower(const Tiling& /*tiling*/, const PerSide<Bytes>& /*prefetched*/,
             const ChipConfig& /*chip*/, KernelBuilder& builder) const override {
    // The prefetches follow an empty loop, so that the collective reads its own data first.
    builder.operation({VectorWork(), Queue::Finish});
    builder.step(0, [] {});
  }

  [[nodiscard]] const LayerCollective* collective() const override { return &collective_; }
  [[nodiscard]] Room ample_scratch(const VmemSpec& /*vmem*/) const override { return {}; }
  [[nodiscard]] std::string describe(const Tiling& /*tiling*/) const override {
    const size_t rings = collective_.collective.rings.size();
    return fmt::format("on {} link{} at once", rings, rings == 1 ? "" : "s");
  }

 private:
  LayerCollective collective_;
};

}  // namespace

Bytes sent_bytes(const Graph& graph, const Operator& op) {
  Bytes bytes;
  for (const TensorId id : op.inputs) {
    bytes += graph.tensor(id).bytes();
  }
  return op.opcode == Opcode::AllGather || op.opcode == Opcode::Reload
             ? graph.tensor(op.result()).bytes()
             : bytes;
}

TaskPtr make_collective_task(const TaskSource& source) {
  const Operator& op = source.main();
  const auto* attrs = std::get_if<CollectiveAttrs>(&op.attributes);
  if (attrs == nullptr) {
    return nullptr;
  }
  const Placements& placements = source.placements;
  LayerCollective own{source.torus.route(op.opcode, attrs->among, sent_bytes(source.graph, op)), -1,
                      source.ends[source.index]};
  own.axis = op.uses_host() ? "host" : axis_names(attrs->among);
  own.collective.source = placements[op.inputs[0]].address;
  own.collective.destination = placements[attrs->of_gradients ? op.inputs[0] : op.result()].address;
  for (const TensorId id : attrs->of_gradients ? op.inputs : op.results) {
    own.results.push_back(placements[id].storage);
  }
  for (const TensorId id : op.inputs) {
    own.after_layer = std::max(own.after_layer, source.written_by[placements[id].storage]);
  }
  const auto is_matmul = [&](size_t at) {
    return at < source.groups.size() && source.groups[at].matrix;
  };
  if (const int64_t parts = attrs->among[MeshAxis::Tensor];
      parts > 1 && source.chip.compiler.collective_matmul) {
    const bool follows_writer =
        std::cmp_equal(own.after_layer + 1, source.index) && is_matmul(source.index - 1);
    own.parts_with_reader =
        op.opcode == Opcode::AllGather && is_matmul(own.until_layer) ? parts : 0;
    own.parts_with_writer = op.opcode == Opcode::ReduceScatter && follows_writer ? parts : 0;
  }
  return std::make_shared<CollectiveTask>(std::move(own));
}

}  // namespace tpusim
