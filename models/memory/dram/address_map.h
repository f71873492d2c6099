#pragma once

#include <cstdint>

#include "models/base/enum_array.h"
#include "models/memory/dram/hbm_spec.h"

namespace tpusim {

/// Where a burst lies. `channel` counts the pseudo-channels of all stacks.
struct DramLocation {
  int64_t channel = 0;
  int64_t group = 0;
  int64_t bank = 0;
  int64_t column = 0;
  int64_t row = 0;
};

/// An address as a number in mixed radix, so that no count need be a power of two.
class AddressMap {
 public:
  /// An address field, which takes `count` values and advances once every `weight` bytes.
  struct Digit {
    int64_t weight = 1;
    int64_t count = 1;

    [[nodiscard]] int64_t of(int64_t address) const { return address / weight % count; }
    /// The number of bytes after which the field's values repeat.
    [[nodiscard]] int64_t period() const { return weight * count; }
  };

  explicit AddressMap(const HbmSpec& spec)
      : capacity_(static_cast<uint64_t>(spec.capacity.count())) {
    const EnumArray<AddressField, int64_t, 4> counts{
        {spec.buses(), spec.bank_groups, spec.banks_per_group,
         spec.row_size.count() / spec.burst_bytes().count()}};
    row_weight_ = spec.burst_bytes().count();
    for (size_t i = spec.mapping.fields.size(); i-- > 0;) {
      const AddressField field = spec.mapping.fields[i];
      digits_[field] = {row_weight_, counts[field]};
      row_weight_ *= counts[field];
    }
  }

  [[nodiscard]] const Digit& digit(AddressField field) const { return digits_[field]; }
  /// The bytes that hold one row of every bank.
  [[nodiscard]] int64_t row_weight() const { return row_weight_; }

  [[nodiscard]] int64_t wrap(uint64_t address) const {
    return static_cast<int64_t>(address % capacity_);
  }

  [[nodiscard]] DramLocation locate(uint64_t address) const {
    const int64_t at = wrap(address);
    return {digits_[AddressField::Channel].of(at), digits_[AddressField::Group].of(at),
            digits_[AddressField::Bank].of(at), digits_[AddressField::Column].of(at),
            at / row_weight_};
  }

 private:
  uint64_t capacity_;
  EnumArray<AddressField, Digit, 4> digits_;
  int64_t row_weight_ = 1;
};

}  // namespace tpusim
