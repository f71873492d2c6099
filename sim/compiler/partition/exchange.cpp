// The all-reduce of gradients.
#include <algorithm>
#include <map>
#include <utility>
#include "sim/compiler/partition/partition.h"
#include "sim/graph/editor.h"

namespace tpusim {

namespace {

struct Bucket {
  Mesh among;
  std::vector<TensorId> gradients;
  Bytes bytes;
};

}  // namespace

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
  int sent = 0;
  const auto send = [&](Bucket& bucket) {
    const std::string number = overlaps || buckets.size() > 1 ? std::to_string(sent++) : "";
    editor.add({"gradients/exchange" + number, Opcode::AllReduce,
                CollectiveAttrs{bucket.among, true}, std::exchange(bucket.gradients, {})},
               {.type = DataType::Float32});
    bucket.bytes = {};
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    const TensorId made = graph.operators.emplace_back(std::move(op)).result();
    if (const auto found = pending.find(made); found != pending.end()) {
      const auto same = std::ranges::find(buckets, found->second, &Bucket::among);
      Bucket& bucket = same != buckets.end() ? *same : buckets.emplace_back(Bucket{found->second});
      bucket.gradients.push_back(made);
      bucket.bytes += graph.tensor(made).bytes();
      if (overlaps && bucket.bytes >= link.bucket) {
        send(bucket);
      }
    }
  }
  for (Bucket& bucket : buckets) {
    if (!bucket.gradients.empty()) {
      send(bucket);
    }
  }
}

}  // namespace tpusim
