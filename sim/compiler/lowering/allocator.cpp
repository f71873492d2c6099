#include "sim/compiler/lowering/allocator.h"

#include <algorithm>
#include <stdexcept>

namespace tpusim {

OnChipAllocator::OnChipAllocator(int64_t first_address, Bytes capacity) {
  if (capacity > Bytes(0)) {
    holes_.emplace(first_address, first_address + capacity.count());
  }
}

ir::Addresses OnChipAllocator::allocate(Bytes bytes, size_t last_layer) {
  ir::Addresses addresses;
  for (int64_t wanted = bytes.count(); wanted > 0;) {
    if (holes_.empty()) {
      throw std::logic_error("the schedule keeps more on the chip than it has room for");
    }
    auto hole = std::ranges::find_if(
        holes_, [&](const auto& range) { return range.second - range.first >= wanted; });
    hole = hole == holes_.end() ? holes_.begin() : hole;
    const auto [begin, end] = *hole;
    const int64_t taken = std::min(wanted, end - begin);
    holes_.erase(hole);
    if (begin + taken < end) {
      holes_.emplace(begin + taken, end);
    }
    in_use_.emplace(last_layer, addresses.emplace_back(ir::AddressRange{begin, begin + taken}));
    wanted -= taken;
  }
  return addresses;
}

void OnChipAllocator::free_before(size_t layer) {
  for (; !in_use_.empty() && in_use_.begin()->first < layer; in_use_.erase(in_use_.begin())) {
    const auto [begin, end] = in_use_.begin()->second;
    const auto hole = holes_.emplace(begin, end).first;
    if (const auto next = holes_.find(end); next != holes_.end()) {
      hole->second = next->second;
      holes_.erase(next);
    }
    if (hole != holes_.begin() && std::prev(hole)->second == begin) {
      std::prev(hole)->second = hole->second;
      holes_.erase(hole);
    }
  }
}

}  // namespace tpusim
