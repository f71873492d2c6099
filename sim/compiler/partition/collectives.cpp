#include "sim/compiler/partition/collectives.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "models/base/integer.h"
#include "sim/graph/editor.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// The sides above 1 of the most nearly cubic torus of so many chips.
std::vector<int64_t> torus_sides(int64_t chips, int64_t dimensions) {
  std::vector<int64_t> sides;
  for (; dimensions > 0 && chips > 1; --dimensions) {
    auto side = static_cast<int64_t>(
        std::pow(static_cast<double>(chips), 1 / static_cast<double>(dimensions)) + 1e-6);
    while (chips % side != 0) {
      --side;
    }
    if (side > 1) {
      sides.push_back(side);
      chips /= side;
    }
  }
  return sides;
}

}  // namespace

void add_exchange(Graph& graph, const std::vector<Learned>& learned, const CompileOptions& options,
                  const LinkSpec& link) {
  const int64_t replicas = options.replicas.value_or(1);
  if (replicas == 1 || !options.train) {
    return;
  }
  if (replicas > link.replicas_per_chip && link.dimensions == 0) {
    throw InputError("--replicas",
                     "the chip has no links to exchange gradients over; set link.dimensions, or "
                     "train on one replica");
  }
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
    editor.add(
        {name, Opcode::AllReduce, CollectiveAttrs{.of_gradients = true}, std::exchange(bucket, {})},
        {.type = DataType::Float32});
    bytes = {};
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    const TensorId made = graph.operators.emplace_back(std::move(op)).result();
    if (pending.erase(made) > 0) {
      bucket.push_back(made);
      bytes += graph.tensor(made).bytes();
    }
    if (link.overlap && bytes >= link.bucket && !pending.empty()) {
      send();
    }
  }
  if (!bucket.empty()) {
    send();
  }
}

std::vector<Send> all_reduce(Bytes bytes, int64_t replicas, const LinkSpec& link) {
  const int64_t on_chip =
      replicas <= link.replicas_per_chip ? replicas : std::gcd(replicas, link.replicas_per_chip);
  std::vector<int64_t> rings = torus_sides(replicas / on_chip, link.dimensions);
  // The data is split so that every dimension carries a share at once: both ways round a closed
  // ring, and at half that rate along a row.
  int64_t links = 0;
  for (const int64_t side : rings) {
    links += side >= link.wraparound_from && side > 2 ? 2 : 1;
  }
  const double share = static_cast<double>(std::max(links, on_chip)) / static_cast<double>(on_chip);
  if (on_chip > 1) {
    rings.insert(rings.begin(), on_chip);
  }
  std::vector<Send> sends;
  for (const int64_t ring : rings) {
    bytes = Bytes(ceil_div(bytes.count(), ring));
    sends.push_back({.steps = ring - 1, .bytes = bytes, .links = share});
  }
  const std::vector<Send> gather(sends.rbegin(), sends.rend());
  sends.insert(sends.end(), gather.begin(), gather.end());
  sends.front().starts = true;
  return sends;
}

}  // namespace tpusim
