// Addresses in an on-chip memory.
#pragma once

#include <map>

#include "sim/program/program.h"

namespace tpusim {

class OnChipAllocator {
 public:
  OnChipAllocator(int64_t first_address, Bytes capacity);

  /// Takes the first hole that is large enough, or else several. The addresses stay in use up to
  /// `last_layer`. Throws std::logic_error if there is not that much room.
  ir::Addresses allocate(Bytes bytes, size_t last_layer);

  /// Frees what only the layers before this one use.
  void free_before(size_t layer);

 private:
  /// From the first address of each hole to its end.
  std::map<int64_t, int64_t> holes_;
  /// By the last layer that uses them.
  std::multimap<size_t, ir::AddressRange> in_use_;
};

}  // namespace tpusim
