#include "sim/studies/scalesim/layer_runs.h"

#include <algorithm>

#include "sim/driver/simulate.h"

namespace tpusim {
namespace {

/// Records when the arrays' work began and ended, and when each operand's transfers did.
struct Extents : SpanObserver {
  struct Extent {
    Cycles begin{kUnlimitedBytes.count()};
    Cycles end;
  };

  Extent arrays;
  PerPayload<Extent> transfers;

  void on_span(const BusySpan& span) override {
    if (span.busy[Unit::Mxu]) {
      arrays = {std::min(arrays.begin, span.begin), span.end};
    }
  }
  void transfer_finished(const Copy& copy, Cycles now) override {
    transfers[copy.payload].end = now;
  }
  void transfer_started(const Copy& copy, Cycles now) override {
    Extent& extent = transfers[copy.payload];
    extent.begin = std::min(extent.begin, now);
  }
};

/// A graph that holds only one row of the topology, and only one group of a grouped convolution.
Graph single_layer_graph(const Graph& topology, Operator op, int64_t groups) {
  Graph graph{.name = topology.name};
  graph.tensors = {topology.tensor(op.inputs[0]), topology.tensor(op.inputs[1]),
                   topology.tensor(op.result())};
  op.inputs = {0, 1};
  op.results = {2};
  if (groups > 1) {
    std::get<ConvolutionAttrs>(op.attributes).groups = 1;
    graph.tensors[0].shape[1] /= groups;
    graph.tensors[1].shape[0] /= groups;
    graph.tensors[2].shape[1] /= groups;
  }
  graph.operators = {std::move(op)};
  return graph;
}

/// The chip as SCALE-Sim maps a layer onto it, with no fold cut short for lack of a buffer.
ChipConfig with_whole_folds(ChipConfig chip) {
  chip.hardware.hbm.model = HbmModel::Ideal;
  chip.hardware.vmem = {.capacity = kUnlimitedBytes, .bandwidth = kUnlimitedPort};
  return chip;
}

ScaleSimLayer run_layer(const Graph& graph, const ChipConfig& chip,
                        std::vector<std::string>& warnings,
                        const std::function<void(double)>& progress) {
  RunOptions options{.compile = {.precision = Precision::Int8}};
  Extents seen;
  RunObservers observers{
      .progress = progress, .probes = {.spans = {&seen}}, .timestamps = {&seen.arrays.end}};
  for (Extents::Extent& extent : seen.transfers.values) {
    observers.timestamps.push_back(&extent.end);
  }
  const Result result = simulate(graph, chip, options, observers);
  const Bytes weights(result.total.accesses.vmem_writes[Payload::Weights]);
  const PerPayload<Bytes> bytes{
      {weights, result.total.hbm_read_bytes - weights, result.total.hbm_write_bytes}};
  options.takes_account = false;
  const Cost free = simulate(graph, with_whole_folds(chip), options).total;
  if (warnings.size() <= chip.warnings.size()) {
    warnings = result.warnings;
  }

  // SCALE-Sim reports the index of the last cycle. Under output-stationary it also leaves out the
  // cycle in which the last sum leaves its PE.
  const MxuSpec& mxu = chip.hardware.mxu;
  const int64_t uncounted = mxu.dataflow == Dataflow::OutputStationary ? 2 : 1;
  const auto since_start = [&](Cycles at) { return (at - seen.arrays.begin).count(); };
  const int64_t arrays_end = since_start(seen.arrays.end) - uncounted;
  const Cycles stalls = result.total.breakdown[Cause::Memory];
  ScaleSimLayer layer{.with_prefetch = result.total.cycles.count() - uncounted,
                      .total = (free.cycles + stalls).count() - uncounted,
                      .stalls = stalls.count(),
                      .mapping_efficiency = free.mapping_efficiency,
                      .compute_utilization = free.mxu_utilization};
  layer.overall_utilization =
      free.mxu_utilization * free.cycles.real() / real(std::max<int64_t>(1, layer.total));
  for (const Payload operand : {Payload::Activations, Payload::Weights, Payload::WriteBack}) {
    layer.sram[operand] = {0, arrays_end,
                           operand == Payload::WriteBack ? free.accesses.accumulator_writes
                                                         : free.accesses.vmem_reads[operand]};
    const Extents::Extent& moved = seen.transfers[operand];
    layer.dram[operand] = chip.hardware.ideal_memory()
                              ? OperandAccesses{0, layer.total, bytes[operand].count()}
                              : OperandAccesses{since_start(moved.begin),
                                                since_start(moved.end) - 1, bytes[operand].count()};
  }
  return layer;
}

}  // namespace

ScaleSimRun run_as_scalesim(const Graph& topology, const ChipConfig& chip,
                            const std::function<void(double)>& progress) {
  ScaleSimRun run;
  for (int64_t done = 0; const Operator& op : topology.operators) {
    const int64_t groups = op.kind() == OpKind::Convolution ? op.as<ConvolutionAttrs>().groups : 1;
    run.layers.insert(run.layers.end(), groups,
                      run_layer(single_layer_graph(topology, op, groups), chip, run.warnings,
                                part_of(progress, done++, std::ssize(topology.operators))));
  }
  run.warnings.insert(run.warnings.end(), topology.warnings.begin(), topology.warnings.end());
  return run;
}

}  // namespace tpusim
