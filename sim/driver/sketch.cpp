#include "sim/driver/sketch.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>

#include "sim/compiler/kernels/kernels.h"
#include "sim/compiler/partition/torus.h"
#include "sim/driver/planning.h"

namespace tpusim {
namespace {

/// With this many, one block has a neighbour on each side whose transfers overlap it.
constexpr size_t kBlocksKept = 3;

/// Blocks that follow each other, with the same opcodes and shapes.
struct BlockRun {
  size_t begin = 0;
  size_t operators = 0;
  size_t blocks = 0;
};

BlockRun longest_run(const Graph& graph) {
  const std::span all(graph.operators);
  const auto are_alike = [&](const Operator& a, const Operator& b) {
    return a.opcode == b.opcode && a.results.size() == b.results.size() &&
           graph.tensor(a.result()).shape == graph.tensor(b.result()).shape;
  };
  BlockRun longest;
  BlockRun run;
  for (size_t begin = 0, end = 0; begin < all.size(); begin = end) {
    while (end < all.size() && all[end].block == all[begin].block) {
      ++end;
    }
    const bool goes_on = all[begin].block >= 0 &&
                         std::ranges::equal(all.subspan(begin, end - begin),
                                            all.subspan(run.begin, run.operators), are_alike);
    run = goes_on ? BlockRun{run.begin, run.operators, run.blocks + 1}
                  : BlockRun{begin, end - begin, 1};
    longest = run.blocks > longest.blocks ? run : longest;
  }
  return longest;
}

/// The graph with only the first `kept` blocks of the run. Later operators read the results of the
/// last of those.
Graph shortened(Graph graph, const BlockRun& run, size_t kept) {
  std::vector<Operator>& all = graph.operators;
  const size_t first = run.begin + kept * run.operators;
  const size_t end = run.begin + run.blocks * run.operators;
  std::vector<TensorId> stand_in(graph.tensors.size());
  std::iota(stand_in.begin(), stand_in.end(), 0);
  for (size_t at = first; at < end; ++at) {
    for (size_t i = 0; i < all[at].results.size(); ++i) {
      stand_in[all[at].results[i]] = stand_in[all[at - run.operators].results[i]];
    }
  }
  all.erase(all.begin() + static_cast<std::ptrdiff_t>(first),
            all.begin() + static_cast<std::ptrdiff_t>(end));
  for (Operator& op : all) {
    std::ranges::for_each(op.inputs, [&](TensorId& id) { id = stand_in[id]; });
  }
  const Users users(graph);
  std::vector<TensorId> unused;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (!users.producer(id) && users.of(id).empty()) {
      unused.push_back(id);
    }
  }
  erase_tensors(graph, unused);
  return graph;
}

/// The longer of the arrays' time at their peak and HBM's.
double roofline_seconds(const Compilation& planned, const FusedGroup& group) {
  const ChipSpec& chip = planned.chip.hardware;
  const Operator& main = main_operator(planned.graph, group);
  const DataType type = chip.mxu.multiplied_type(planned.graph.tensor(main.inputs[0]).type);
  const double rate = chip.macs_per_cycle(type) * real(chip.cores) * chip.clock.real();
  double bytes = 0;
  for (const TensorRead& read : group.reads) {
    bytes += read.bytes.real();
  }
  for (const TensorId id : group.writes) {
    bytes += planned.placements[id].bytes.real();
  }
  return std::max(rate > 0 ? real(useful_macs(planned.graph, main)) / rate : 0,
                  chip.ideal_memory() ? 0 : bytes / chip.hbm.bandwidth.real());
}

/// The seconds of each phase: of its layers with the collectives that they wait for, under kLayers,
/// and of each channel of collectives that runs beside them.
using PhaseTimes = PerPhase<std::map<int, double>>;
constexpr int kLayers = -1;

PhaseTimes phase_times(const Compilation& planned) {
  const Graph& graph = planned.graph;
  const ChipSpec& chip = planned.chip.hardware;
  const Torus torus(planned.chip, planned.mesh);
  PhaseTimes phases;
  for (const FusedGroup& group : planned.groups) {
    const Operator& op = main_operator(graph, group);
    const auto* attrs = std::get_if<CollectiveAttrs>(&op.attributes);
    if (attrs == nullptr) {
      phases[op.phase][kLayers] += roofline_seconds(planned, group);
      continue;
    }
    const Collective collective = torus.route(op.opcode, attrs->among, sent_bytes(graph, op));
    const bool is_awaited = attrs->among[MeshAxis::Tensor] * attrs->among[MeshAxis::Expert] > 1;
    phases[op.phase][is_awaited ? kLayers : collective.channel] +=
        busiest_link_picoseconds(chip.link, chip.host.bandwidth, collective) /
        kPicosecondsPerSecond;
  }
  return phases;
}

double step_seconds(const PhaseTimes& phases, int64_t rounds) {
  const auto longest = [&](Phase phase) {
    return std::accumulate(
        phases[phase].begin(), phases[phase].end(), 0.0,
        [](double most, const auto& part) { return std::max(most, part.second); });
  };
  return (longest(Phase::Forward) + longest(Phase::Backward)) * real(rounds) +
         longest(Phase::Exchange) + longest(Phase::Update);
}

}  // namespace

Sketch::Sketch(Graph graph) {
  const BlockRun run = graph.is_training_step() ? BlockRun() : longest_run(graph);
  if (run.blocks <= 2 * kBlocksKept + 1) {
    graphs_.push_back(std::move(graph));
    return;
  }
  left_out_ = run.blocks - kBlocksKept;
  const Graph longer = shortened(std::move(graph), run, kBlocksKept + 1);
  graphs_ = {shortened(longer, {run.begin, run.operators, kBlocksKept + 1}, kBlocksKept), longer};
}

Estimate Sketch::estimate(const ChipConfig& chip, const RunOptions& options) const {
  const auto more = static_cast<double>(left_out_);
  const std::array weights{1 - more, more};
  Estimate estimate;
  PhaseTimes phases;
  for (size_t at = 0; at < graphs_.size(); ++at) {
    const Plan plan = plan_run(graphs_[at], chip, options);
    estimate.peak_bytes += weights[at] * plan.memory.peak_bytes.real();
    estimate.fixed_bytes += weights[at] * plan.memory.host_data.model_on_device.real();
    estimate.host_bytes += weights[at] * plan.memory.host.value().offloaded_bytes().real();
    const PhaseTimes own = phase_times(plan.compiled);
    for (size_t phase = 0; phase < own.values.size(); ++phase) {
      for (const auto& [channel, seconds] : own.values[phase]) {
        phases.values[phase][channel] += weights[at] * seconds;
      }
    }
  }
  estimate.seconds = step_seconds(phases, options.compile.accumulate.value_or(1));
  return estimate;
}

}  // namespace tpusim
