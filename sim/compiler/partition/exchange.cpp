// The all-reduce of gradients.
#include <algorithm>
#include <map>
#include <utility>
#include "sim/compiler/partition/own_optimizer.h"
#include "sim/compiler/partition/partition.h"
#include "sim/graph/editor.h"

namespace tpusim {

namespace {

struct Bucket {
  Mesh among;
  std::vector<TensorId> gradients;
  Bytes bytes;
};

/// Finds the gradients in a training step that came with its own backward pass. A gradient is a
/// result of a backward matmul, scatter, sum or reduce-scatter whose only later uses are the
/// optimizer's operators.
std::vector<Learned> find_gradients(const Graph& graph) {
  const std::vector<bool> feeds_model = find_model_operands(graph);
  std::vector<Learned> gradients;
  for (const Operator& op : graph.operators) {
    const TensorId id = op.result();
    if (!could_be_in_optimizer(graph, op) && !feeds_model[id] && op.phase != Phase::Forward &&
        element_count(graph.tensor(id).shape) > 1) {
      gradients.push_back({id, id});
    }
  }
  return gradients;
}

}  // namespace

void add_exchange_to_own_step(Graph& graph, const Mesh& mesh, const LinkSpec& link) {
  if (mesh.devices() == 1) {
    return;
  }
  const std::vector<Learned> gradients = find_gradients(graph);
  // Every operator that depends on a gradient is moved after the all-reduce. Under FSDP so is the
  // rest of the update, which that pass has already put last.
  std::vector<bool> depends_on_gradient(graph.tensors.size());
  for (const Learned& one : gradients) {
    depends_on_gradient[one.gradient] = true;
  }
  std::vector<Operator> update;
  for (Operator& op : std::exchange(graph.operators, {})) {
    if ((mesh[MeshAxis::Fsdp] > 1 && op.phase == Phase::Update) ||
        std::ranges::any_of(op.inputs, [&](TensorId id) { return depends_on_gradient[id]; })) {
      std::ranges::for_each(op.results, [&](TensorId id) { depends_on_gradient[id] = true; });
      update.emplace_back(std::move(op)).phase = Phase::Update;
    } else {
      // Collectives must end before the update phase begins, so no earlier operator may be in that
      // phase.
      op.phase = std::min(op.phase, Phase::Backward);
      graph.operators.push_back(std::move(op));
    }
  }
  add_exchange(graph, gradients, mesh, link);
  graph.operators.insert(graph.operators.end(), update.begin(), update.end());
}

void add_exchange(Graph& graph, const std::vector<Learned>& learned, const Mesh& mesh,
                  const LinkSpec& link) {
  std::map<TensorId, Mesh> pending;
  for (const Learned& one : learned) {
    Mesh among = mesh;
    for (size_t axis = 0; axis < among.values.size(); ++axis) {
      among.values[axis] /= graph.tensor(one.weight).shards.values[axis];
    }
    if (among.devices() > 1) {
      pending[one.gradient] = among;
    }
  }
  if (pending.empty()) {
    return;
  }
  const bool overlaps = link.overlap && (link.dcn_overlap || mesh[MeshAxis::Slices] == 1);
  GraphEditor editor(graph, Phase::Exchange);
  std::vector<Bucket> buckets;
  std::vector<Bucket> full;
  int sent = 0;
  const auto send_full = [&](bool is_numbered) {
    for (Bucket& bucket : std::exchange(full, {})) {
      editor.add(
          {"gradients/exchange" + (is_numbered ? std::to_string(sent++) : ""), Opcode::AllReduce,
           CollectiveAttrs{bucket.among, true}, std::move(bucket.gradients)},
          {.type = DataType::Float32});
    }
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    const TensorId made = graph.operators.emplace_back(std::move(op)).result();
    if (const auto found = pending.find(made); found != pending.end()) {
      const auto same = std::ranges::find(buckets, found->second, &Bucket::among);
      Bucket& bucket = same != buckets.end() ? *same : buckets.emplace_back(Bucket{found->second});
      bucket.gradients.push_back(made);
      bucket.bytes += graph.tensor(made).bytes();
      if (bucket.bytes >= link.bucket) {
        full.push_back(std::exchange(bucket, {bucket.among}));
      }
      if (overlaps) {
        send_full(/*is_numbered=*/true);
      }
    }
  }
  std::ranges::copy_if(buckets, std::back_inserter(full),
                       [](const Bucket& bucket) { return !bucket.gradients.empty(); });
  send_full(overlaps || full.size() > 1);
}

}  // namespace tpusim
