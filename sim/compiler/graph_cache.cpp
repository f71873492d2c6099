#include "sim/compiler/graph_cache.h"

#include <algorithm>
#include <tuple>

#include "sim/compiler/partition/partition.h"

namespace tpusim {
namespace {

/// All that the passes before `fusion` read of the chip, apart from what decides the mesh.
auto keys_of_graph_passes(const ChipConfig& chip) {
  const MxuSpec& mxu = chip.hardware.mxu;
  const LinkSpec& link = chip.hardware.link;
  return std::tie(chip.compiler, mxu.rate, mxu.vector_fallback, link.overlap, link.dcn_overlap,
                  link.bucket);
}

}  // namespace

Compilation GraphCache::start(const ChipConfig& chip, const CompileOptions& options) {
  // Planning one run compiles about this many sets of options.
  constexpr size_t kMostKnown = 4;
  const Choices choices = first_choices(chip, options);
  ChipConfig target = target_chip(chip, choices);
  const Mesh mesh = choose_mesh(workload_, target, options);
  const auto known = std::ranges::find_if(known_, [&](const Compilation& other) {
    return other.options == options && other.mesh == mesh &&
           other.choices.profile == choices.profile &&
           keys_of_graph_passes(other.chip) == keys_of_graph_passes(target);
  });
  if (known != known_.end()) {
    Compilation compiled = *known;
    // Of the other keys, fusion reads the capacity of VMEM, and recomputation reads many.
    if (options.remat == true ||
        target.hardware.vmem.capacity != known->chip.hardware.vmem.capacity) {
      rewind_to(compiled, "fusion");
    }
    compiled.chip = std::move(target);
    compiled.choices = choices;
    return compiled;
  }
  Compilation compiled = start_compilation(workload_, chip, options, choices);
  compile(compiled, kLastPlanningPass);
  if (known_.size() == kMostKnown) {
    known_.pop_front();
  }
  return known_.emplace_back(std::move(compiled));
}

}  // namespace tpusim
