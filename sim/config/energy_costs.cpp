#include "sim/config/energy_costs.h"

#include <charconv>

#include "sim/support/text.h"

namespace tpusim {

std::optional<double> nanometres(std::string_view process) {
  const std::string_view text = trim(process);
  double size = 0;
  const char* end = std::from_chars(text.begin(), text.end(), size).ptr;
  const std::string_view unit = trim({end, text.end()});
  const bool valid = (unit.empty() || equal_ignoring_case(unit, "nm")) && size >= kFinestProcess &&
                     size <= kCoarsestProcess;
  return valid ? std::optional(size) : std::nullopt;
}

}  // namespace tpusim
