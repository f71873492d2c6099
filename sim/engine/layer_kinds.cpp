#include "sim/engine/layer_kinds.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "models/base/clock.h"

namespace tpusim {
namespace {

/// Appends what makes a kernel's kind. The kernels of experts differ from layer to layer in the
/// tables that hold each expert's rows, so those are alike if their work and their buffers are.
void add_to_kind(const ir::Program& program, const ir::ProgramCounts& counts, size_t index,
                 std::vector<double>& kind) {
  const ir::Kernel& kernel = program.kernels[index];
  if (kernel.tables.empty() || !counts.kernels[index].block) {
    kind.push_back(-1 - static_cast<double>(index));
    return;
  }
  kind.push_back(counts.kernels[index].macs);
  for (const ir::Buffer& buffer : kernel.buffers) {
    kind.insert(kind.end(), {real(buffer.slots), buffer.bytes.real()});
  }
}

}  // namespace

LayerKinds::LayerKinds(const ir::Program& program, const ir::ProgramCounts& counts)
    : program_(program), counts_(counts), layers_(program.layers.size()) {
  std::vector<std::vector<double>> kinds(layers_.size());
  for (const ir::Launch& launch : program.launches) {
    layers_[launch.layer].runs = program.runs_of(launch);
    for (const ir::Call& call : launch.calls) {
      add_to_kind(program, counts, call.kernel, kinds[launch.layer]);
    }
    kinds[launch.layer].push_back(0);
  }
  std::map<std::vector<double>, size_t> firsts;
  for (size_t at = 0; at < layers_.size(); ++at) {
    layers_[at].first = firsts.try_emplace(std::move(kinds[at]), at).first->second;
  }
}

void LayerKinds::replay(const ChipSpec& chip, EngineOptions options,
                        const std::function<bool(size_t)>& is_wanted, EngineRun& run) const {
  std::vector<bool>& only = options.only_layers;
  only.resize(layers_.size());
  for (size_t at = 0; at < layers_.size(); ++at) {
    only[layers_[at].first] = only[layers_[at].first] || is_wanted(at);
  }
  if (std::ranges::count(only, true) == 0) {
    return;
  }
  // Layers of experts differ a little within a kind, so each is scaled by its counted work.
  std::vector<double> work(layers_.size());
  for (const ir::Launch& launch : program_.launches) {
    const Roofline roofline = roofline_of(launch, counts_, chip);
    work[launch.layer] += roofline.memory + roofline.arrays + roofline.vector;
  }
  ChipSpec launched = chip;
  launched.launch = {};
  const std::vector<Cycles> launches = launch_cycles(program_, chip);
  const EngineRun firsts = time_layers(program_, counts_, launched, options);
  for (size_t at = 0; at < layers_.size(); ++at) {
    const auto& [first, runs] = layers_[at];
    if (only[first]) {
      const double scale = real(runs) * (work[first] > 0 ? work[at] / work[first] : 1);
      for (const auto figure : {&Activity::cycles, &Activity::weight_load}) {
        run.layers[at].*figure =
            Cycles(std::llround((firsts.layers[first].*figure).real() * scale));
      }
      // A layer that runs alone waits for neither its launch nor the host.
      run.layers[at].cycles +=
          launches[at] + (chip.ideal.host ? Cycles(0) : run.layers[at].busy[Unit::Host]);
    }
  }
}

}  // namespace tpusim
