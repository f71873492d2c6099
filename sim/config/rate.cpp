#include "sim/config/rate.h"

#include <fmt/format.h>

#include <cmath>

#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

constexpr int kMaxFactor = 64;

bool is_rate(double rate) {
  const double factor = std::round(rate >= 1 ? rate : 1 / rate);
  return rate > 0 && factor <= kMaxFactor && (rate == factor || rate == 1 / factor);
}

}  // namespace

double parse_rate(std::string_view text, const std::string& place) {
  if (equal_ignoring_case(trim(text), "none")) {
    return 0;
  }
  const size_t slash = text.find('/');
  const double products = parse_real(text.substr(0, slash), place);
  const double cycles =
      slash == std::string_view::npos ? 1 : parse_real(text.substr(slash + 1), place);
  if (cycles <= 0 || (products != 0 && !is_rate(products / cycles))) {
    throw InputError(place, fmt::format("{} is not a rate; use 0, a whole number up to {}, or one "
                                        "over such a number, as in 1/8",
                                        quote(text), kMaxFactor));
  }
  return products / cycles;
}

SettingValue print_rate(double rate) {
  if (rate == 0 || (rate >= 1 && is_rate(rate))) {
    return static_cast<int64_t>(rate);
  }
  return is_rate(rate) ? SettingValue(fmt::format("1/{}", std::round(1 / rate))) : rate;
}

std::string describe_rates() {
  return fmt::format("0 or `none`, 1 to {0}, 1/2 to 1/{0}", kMaxFactor);
}

}  // namespace tpusim
