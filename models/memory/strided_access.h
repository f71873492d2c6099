#pragma once

#include <tlm_core/tlm_2/tlm_generic_payload/tlm_gp.h>

#include "models/memory/dram/access_pattern.h"

namespace tpusim {

/// A TLM extension that gives a transaction a whole descriptor's addresses. Without it, a
/// transaction is `data_length` contiguous bytes. The memories model time and move no data.
struct StridedAccess : tlm::tlm_extension<StridedAccess> {
  AccessPattern pattern;

  [[nodiscard]] tlm_extension_base* clone() const override { return new StridedAccess(*this); }
  void copy_from(const tlm_extension_base& other) override {
    pattern = static_cast<const StridedAccess&>(other).pattern;
  }
};

inline AccessPattern pattern_of(const tlm::tlm_generic_payload& transaction) {
  if (const auto* strided = transaction.get_extension<StridedAccess>()) {
    return strided->pattern;
  }
  return {.address = transaction.get_address(), .run = Bytes(transaction.get_data_length())};
}

}  // namespace tpusim
