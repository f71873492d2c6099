#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "models/memory/dram/address_map.h"

namespace tpusim {

/// Splits runs of bytes into bursts. It increments the address fields from one burst to the next,
/// with carries, since decoding an address costs more than scheduling its burst.
class BurstCursor {
 public:
  explicit BurstCursor(const HbmSpec& spec)
      : map_(spec), burst_bytes_(spec.burst_bytes().count()), capacity_(spec.capacity.count()) {
    constexpr EnumArray<AddressField, int64_t DramLocation::*, 4> kMembers{
        {&DramLocation::channel, &DramLocation::group, &DramLocation::bank, &DramLocation::column}};
    size_t place = counters_.size();
    for (const AddressField field : spec.mapping.fields) {
      counters_[--place] = {kMembers[field], map_.digit(field).count};
    }
  }

  /// Visits the location of every burst that the run touches.
  template <typename Visit>
  void walk(uint64_t address, Bytes run, const Visit& visit) {
    if (run.count() == 0) {
      return;
    }
    const int64_t first = map_.wrap(address);
    if (first != address_) {
      address_ = first - first % burst_bytes_;
      at_ = map_.locate(address);
    }
    for (int64_t left = first - address_ + run.count(); left > 0; left -= burst_bytes_) {
      visit(at_);
      advance();
    }
  }

 private:
  struct FieldCounter {
    int64_t DramLocation::*member = nullptr;
    int64_t count = 1;
  };

  void advance() {
    address_ += burst_bytes_;
    if (address_ >= capacity_) {
      address_ = 0;
      at_ = {};
      return;
    }
    for (const FieldCounter& counter : counters_) {
      if (++(at_.*counter.member) < counter.count) {
        return;
      }
      at_.*counter.member = 0;
    }
    ++at_.row;
  }

  AddressMap map_;
  int64_t burst_bytes_;
  int64_t capacity_;
  /// The address fields, least significant first.
  std::array<FieldCounter, 4> counters_;
  int64_t address_ = 0;
  DramLocation at_;
};

}  // namespace tpusim
