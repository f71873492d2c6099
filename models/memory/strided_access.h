#pragma once

#include <tlm_core/tlm_2/tlm_generic_payload/tlm_gp.h>

#include "models/base/integer.h"
#include "models/memory/dram/access_pattern.h"

namespace tpusim {

/// A TLM extension that gives a transaction all the addresses of a DMA descriptor. A transaction
/// without it covers `data_length` bytes, and its address wraps at each streaming width. The
/// memories model time and move no data.
struct StridedAccess : tlm::tlm_extension<StridedAccess> {
  AccessPattern pattern;
  /// The access stands for many small ones, of cores that read meanwhile.
  bool is_interleaved = false;
  /// A target that sends END_REQ first sets this to the expected time of the last data.
  Picoseconds expected_end;

  [[nodiscard]] tlm_extension_base* clone() const override { return new StridedAccess(*this); }
  void copy_from(const tlm_extension_base& other) override {
    *this = static_cast<const StridedAccess&>(other);
  }
};

inline bool is_descriptor(const tlm::tlm_generic_payload& transaction) {
  return transaction.get_extension<StridedAccess>() != nullptr;
}

inline AccessPattern pattern_of(const tlm::tlm_generic_payload& transaction) {
  if (const auto* strided = transaction.get_extension<StridedAccess>()) {
    return strided->pattern;
  }
  const int64_t length = transaction.get_data_length();
  const int64_t width = transaction.get_streaming_width();
  AccessPattern pattern{.address = transaction.get_address(), .run = Bytes(length)};
  // The streaming width is 0 if the initiator never set it.
  if (width > 0 && width < length) {
    pattern.run = Bytes(width);
    pattern.repeat(ceil_div(length, width), 0);
  }
  return pattern;
}

}  // namespace tpusim
