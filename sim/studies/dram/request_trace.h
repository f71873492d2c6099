// Reads a trace of memory requests, whose lines are `0xADDRESS READ|WRITE CYCLE`. Lines are read
// one at a time, so a trace may be of any length.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "models/memory/dram/hbm_spec.h"
#include "sim/support/line_reader.h"

namespace tpusim {

inline constexpr Bytes kRequestBytes{64};

struct TraceRequest {
  /// The address in the trace, rounded down to a multiple of kRequestBytes.
  uint64_t address = 0;
  bool write = false;
  /// The earliest memory clock at which the request may be issued.
  int64_t clock = 0;
};

class RequestTrace {
 public:
  /// The path "-" is standard input.
  RequestTrace(const std::string& path, const HbmSpec& spec);

  /// Returns the next request, or nothing at the end. Throws InputError at a line that is malformed
  /// or out of the memory's range, and at the end of a trace that had no request.
  std::optional<TraceRequest> next();

 private:
  [[nodiscard]] uint64_t parse_address(std::string_view text, int base) const;
  [[nodiscard]] bool parse_write(std::string_view text) const;
  [[nodiscard]] int64_t parse_clock(std::string_view text) const;

  LineReader lines_;
  Bytes capacity_;
  int64_t last_clock_;
  bool empty_ = true;
};

}  // namespace tpusim
