// The kernels of a program. Layers and cores that do the same work share one.
#pragma once

#include <unordered_map>

#include "sim/compiler/layers/layer.h"
#include "sim/program/program.h"

namespace tpusim {

class KernelLibrary {
 public:
  /// The library adds its kernels to `program`, with any tensors that `program` still lacks.
  KernelLibrary(ir::Program& program, const ChipConfig& chip) : program_(program), chip_(chip) {}

  /// The call for one core's share of a layer, which must outlive the library. The core also brings
  /// `prefetches`, whose arguments come last, and starts or awaits `collectives`.
  ir::Call compute(const ScheduledLayer& layer, size_t core_index, const Room& scratch,
                   std::span<const Stream> prefetches,
                   std::vector<OverlappedWork::Collective> collectives);

  /// Copies tensors whole, from HBM to the spaces in which they then stay.
  ir::Call preload(std::span<const Stream> streams);

  ir::Call start(size_t collective) { return exchange(collective, /*is_start=*/true); }
  ir::Call await(size_t collective) { return exchange(collective, /*is_start=*/false); }
  ir::Call idle();

  void add_tensor(TensorId tensor);

 private:
  /// Everything besides its task that a kernel's code depends on.
  using Signature = std::vector<int64_t>;
  struct Entry {
    Signature signature;
    const CoreTask* core;
    size_t kernel;
  };

  template <typename Make>
  size_t find_or_add(std::string_view name, const Signature& signature, const CoreTask* core,
                     const Make& make);
  ir::Argument argument(const Stream& stream);
  ir::Call exchange(size_t collective, bool is_start);

  ir::Program& program_;
  const ChipConfig& chip_;
  /// By the hash of the signature.
  std::unordered_multimap<size_t, Entry> entries_;
};

}  // namespace tpusim
