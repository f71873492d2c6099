#include "sim/workload/xla/text/module.h"

#include <array>
#include <charconv>
#include <cmath>

#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/xla/text/parsers.h"

namespace tpusim::xla {
namespace {

constexpr auto kFirstOperations =
    std::to_array<std::string_view>({"builtin.module", "func.func", "sdy.mesh"});

bool starts_stablehlo(Scanner ahead) {
  ahead.accept("\"");
  const std::string_view first = ahead.word();
  if (first.starts_with('#') || first.starts_with('!')) {
    return ahead.accept("=");
  }
  if (first == "module") {
    return ahead.accept("@") || ahead.accept("{") || ahead.accept("attributes");
  }
  return find_name(first, kFirstOperations).has_value();
}

}  // namespace

std::optional<double> Instruction::setting(std::string_view key) const {
  for (size_t at = config.find(key); at != std::string::npos; at = config.find(key, at + 1)) {
    const size_t end = at + key.size();
    const size_t start = std::min(config.size(), config.find_first_not_of("\\\":= \n", end));
    double value = 0;
    if (start > end &&
        std::from_chars(config.data() + start, config.data() + config.size(), value).ec ==
            std::errc() &&
        std::isfinite(value)) {
      return value;
    }
  }
  return std::nullopt;
}

Module parse(std::string_view text) {
  require(!trim(text).empty(),
          "the file is empty; save what jax.jit(f).lower(...).as_text() gives");
  for (Scanner line(text); line.peek() != '\0'; line.skip_line()) {
    if (Scanner(line).word() == "HloModule") {
      return parse_hlo(line);
    }
    if (starts_stablehlo(line)) {
      return parse_stablehlo(line);
    }
  }
  require(
      text.find("ENTRY") != std::string_view::npos,
      "this is neither StableHLO nor HLO text; save what jax.jit(f).lower(...).as_text() gives");
  return parse_hlo(Scanner(text));
}

}  // namespace tpusim::xla
