#include "sim/workload/common/declarations.h"

#include "sim/support/text.h"

namespace tpusim {

void Declarations::add(std::string_view key, std::string_view lines) {
  constexpr std::string_view kPrefix = "tpusim.";
  if (key.starts_with(kPrefix)) {
    std::set<std::string>& values = values_[std::string(key.substr(kPrefix.size()))];
    for (const std::string_view line : split(lines, '\n')) {
      if (!trim(line).empty()) {
        values.emplace(trim(line));
      }
    }
  }
}

const std::set<std::string>& Declarations::of(std::string_view key) const {
  static const std::set<std::string> kNone;
  const auto found = values_.find(key);
  return found == values_.end() ? kNone : found->second;
}

}  // namespace tpusim
