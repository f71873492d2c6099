#include "sim/engine/layer_kinds.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "models/base/clock.h"

#include "sim/engine/repeats.h"

namespace tpusim {
namespace {

/// For each kernel, a hash that is equal for kernels that take the same time alone. In a short
/// program each kernel stands for itself. In a long one, the kernels of experts are alike if their
/// buffers are, and kernels that differ only in their transfers are alike if those take no time.
std::vector<size_t> hash_kernels(const ir::Program& program, const ir::ProgramCounts& counts,
                                 const ChipSpec& chip) {
  const bool is_long = counts.commands > kMostCommandsSimulated;
  const bool transfers_matter = has_contention(counts, chip);
  std::vector<size_t> hashes;
  for (const ir::Kernel& kernel : program.kernels) {
    const ir::KernelCounts& own = counts.kernels[hashes.size()];
    size_t& hash = hashes.emplace_back(hashes.size());
    if (is_long && !kernel.tables.empty() && own.block) {
      hash = boost::hash_value(own.macs);
      for (const ir::Buffer& buffer : kernel.buffers) {
        boost::hash_combine(hash, std::pair(buffer.slots, buffer.bytes.count()));
      }
    } else if (is_long && !transfers_matter) {
      hash = kernel_kind(kernel, own);
      boost::hash_combine(hash, own.port_cycles);
    }
  }
  return hashes;
}

struct Member {
  /// The first layer of the kind.
  size_t first = 0;
  int64_t runs = 1;
};

std::vector<Member> find_members(const ir::Program& program, const std::vector<size_t>& kernels) {
  std::vector<Member> layers(program.layers.size());
  std::vector<size_t> kinds(layers.size());
  for (const ir::Launch& launch : program.launches) {
    layers[launch.layer].runs = program.runs_of(launch);
    boost::hash_combine(kinds[launch.layer], launch.calls.size());
    for (const ir::Call& call : launch.calls) {
      boost::hash_combine(kinds[launch.layer], kernels[call.kernel]);
    }
  }
  std::unordered_map<size_t, size_t> firsts;
  for (size_t at = 0; at < layers.size(); ++at) {
    layers[at].first = firsts.try_emplace(kinds[at], at).first->second;
  }
  return layers;
}

}  // namespace

void replay_kinds(const ir::Program& program, const ir::ProgramCounts& counts, const ChipSpec& chip,
                  EngineOptions options, const std::function<bool(size_t)>& is_wanted,
                  EngineRun& run) {
  const std::vector<Member> layers = find_members(program, hash_kernels(program, counts, chip));
  std::vector<bool>& only = options.only_layers;
  only.resize(layers.size());
  for (size_t at = 0; at < layers.size(); ++at) {
    only[layers[at].first] = only[layers[at].first] || is_wanted(at);
  }
  if (std::ranges::count(only, true) == 0) {
    return;
  }
  // Layers of experts differ a little within a kind, so each is scaled by its counted work.
  std::vector<double> work(layers.size());
  for (const ir::Launch& launch : program.launches) {
    const Roofline roofline = roofline_of(launch, counts, chip);
    work[launch.layer] += roofline.memory + roofline.arrays + roofline.vector;
  }
  ChipSpec launched = chip;
  launched.launch = {};
  const std::vector<Cycles> launches = launch_cycles(program, chip);
  const EngineRun firsts = time_layers(program, counts, launched, options);
  for (size_t at = 0; at < layers.size(); ++at) {
    const auto& [first, runs] = layers[at];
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
