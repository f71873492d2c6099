#include "tools/tpusim/vcd_flags.h"

#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

/// "A:B", "A:", ":B", or "A" for that one alone.
IndexRange read_range(const Arguments& arguments, const std::string& flag,
                      const std::string& usual) {
  const std::string text = arguments.value(flag).value_or(usual);
  const std::string place = "--" + flag;
  const std::vector<std::string_view> ends = split(text, ':');
  if (ends.size() > 2 || text.empty()) {
    throw InputError(place, "expected FIRST:LAST, such as 0:7, not " + quote(text));
  }
  IndexRange range;
  if (!ends.front().empty()) {
    range.first = parse_integer(ends.front(), place, 0);
  }
  if (!ends.back().empty()) {
    range.last = parse_integer(ends.back(), place, range.first);
  }
  return range;
}

}  // namespace

std::vector<Flag> vcd_flags(std::string_view help) {
  return {{"vcd", "FILE", help},
          {"vcd-cycles", "A:B", "only cycles A to B, both included; an end may be left out"},
          {"vcd-arrays", "A:B", "only these MXUs"},
          {"vcd-rows", "A:B", "only these rows of PEs"},
          {"vcd-cols", "A:B", "only these columns of PEs"}};
}

VcdOptions read_vcd_options(const Arguments& arguments, const std::string& pes) {
  for (const auto& [name, values] : arguments.flags) {
    if (name.starts_with("vcd-") && !arguments.has("vcd")) {
      throw InputError("--" + name, "it applies only with --vcd FILE");
    }
  }
  return {.cycles = read_range(arguments, "vcd-cycles", ":"),
          .arrays = read_range(arguments, "vcd-arrays", ":"),
          .rows = read_range(arguments, "vcd-rows", pes),
          .cols = read_range(arguments, "vcd-cols", pes)};
}

}  // namespace tpusim
