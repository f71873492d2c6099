#include "sim/studies/dram/request_trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "sim/config/quantity.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

constexpr std::string_view kFormat = "0xADDRESS READ|WRITE CYCLE, such as 0x1F40 READ 0";
/// The words that Ramulator and DRAMsim3 use for writes and reads. DRAMsim3 treats every kind of
/// bus cycle as a read, except P_MEM_WR and BOFF.
constexpr auto kWrites = std::to_array<std::string_view>({"WRITE", "W", "ST", "P_MEM_WR", "BOFF"});
constexpr auto kReads = std::to_array<std::string_view>({"READ", "R", "LD", "IFETCH", "P_MEM_RD",
                                                         "P_FETCH", "P_LOCK_RD", "P_LOCK_WR",
                                                         "P_I/O_RD", "P_I/O_WR", "P_INT_ACK"});
/// A double holds every whole number up to this limit, whether it counts clocks or picoseconds.
constexpr double kLatestTime = 0x1p53;

/// Removes the next field from `rest` and returns it. Empty if no field is left.
std::string_view take_field(std::string_view& rest) {
  const auto separates = [](char c) { return c == ' ' || c == '\t' || c == ',' || c == ';'; };
  const char* begin = std::find_if_not(rest.begin(), rest.end(), separates);
  const char* end = std::find_if(begin, rest.end(), separates);
  rest = {end, rest.end()};
  return {begin, end};
}

/// Returns nothing unless the text is all digits. A number that overflows reads as UINT64_MAX.
std::optional<uint64_t> read_digits(std::string_view text, int base) {
  uint64_t value = UINT64_MAX;
  const char* end = std::from_chars(text.begin(), text.end(), value, base).ptr;
  return !text.empty() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

RequestTrace::RequestTrace(const std::string& path, const HbmSpec& spec)
    : lines_(path),
      capacity_(spec.capacity),
      last_clock_(static_cast<int64_t>(kLatestTime / std::max(1.0, spec.clock_picoseconds()))) {}

std::optional<TraceRequest> RequestTrace::next() {
  while (const std::optional<std::string_view> line = lines_.next()) {
    std::string_view rest = line->substr(0, line->find('#'));
    std::string_view address = take_field(rest);
    if (address.empty()) {
      continue;
    }
    std::string_view kind = take_field(rest);
    const std::string_view clock = take_field(rest);
    if (kind.empty() || !take_field(rest).empty()) {
      throw InputError(lines_.place(), fmt::format("expected {}, not {}", kFormat, quote(*line)));
    }
    // Ramulator 2 writes LD or ST before the address, which is decimal unless it starts with 0x.
    const bool kind_is_first =
        equal_ignoring_case(address, "LD") || equal_ignoring_case(address, "ST");
    if (kind_is_first) {
      std::swap(address, kind);
    }
    empty_ = false;
    return TraceRequest{parse_address(address, kind_is_first ? 10 : 16), parse_write(kind),
                        clock.empty() ? 0 : parse_clock(clock)};
  }
  if (empty_) {
    throw InputError(lines_.name(),
                     fmt::format("the trace has no requests; expected lines of {}", kFormat));
  }
  return std::nullopt;
}

uint64_t RequestTrace::parse_address(std::string_view text, int base) const {
  const bool prefixed = text.starts_with("0x") || text.starts_with("0X");
  const std::optional<uint64_t> address =
      prefixed ? read_digits(text.substr(2), 16) : read_digits(text, base);
  if (!address) {
    throw InputError(lines_.place(),
                     "expected an address in hexadecimal, such as 0x1F40, not " + quote(text));
  }
  if (*address >= static_cast<uint64_t>(capacity_.count())) {
    throw InputError(lines_.place(),
                     fmt::format("the address {} is past hbm.capacity ({}); use at most 0x{:X}, "
                                 "or a larger capacity",
                                 quote(text), format_quantity(capacity_.count(), kSizeUnits),
                                 capacity_.count() - 1));
  }
  return *address - *address % kRequestBytes.count();
}

bool RequestTrace::parse_write(std::string_view text) const {
  const bool write = find_name(text, kWrites).has_value();
  if (!write && !find_name(text, kReads)) {
    throw InputError(lines_.place(), "expected READ or WRITE, not " + quote(text));
  }
  return write;
}

int64_t RequestTrace::parse_clock(std::string_view text) const {
  const std::optional<uint64_t> clock = read_digits(text, 10);
  if (!clock || *clock > static_cast<uint64_t>(last_clock_)) {
    throw InputError(lines_.place(),
                     fmt::format("expected a cycle, a whole number from 0 to {}, not {}",
                                 last_clock_, quote(text)));
  }
  return static_cast<int64_t>(*clock);
}

}  // namespace tpusim
