#include "sim/config/slices.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include "models/base/integer.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {

namespace {

/// The slices of one TPU generation, from Google Cloud's documentation of each TPU.
struct Family {
  std::string_view prefix;
  std::string_view preset;
  /// How much each chip adds to the number in a slice's name: v4-8 has 4 chips of 2 cores.
  int64_t cores;
  int64_t fewest_chips;
  int64_t most_chips;
  /// The keys of the smaller host that a slice of one chip has.
  std::string_view host_of_one;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"v2-", "tpu-v2", 2, 4, 256},
    {"v3-", "tpu-v3", 2, 4, 1024},
    {"v4-", "tpu-v4", 2, 4, 4096},
    {"v5e-", "tpu-v5e", 1, 1, 256, "cores: 24, ram: 48 GB"},
    {"v5litepod-", "tpu-v5e", 1, 1, 256, "cores: 24, ram: 48 GB"},
    {"v5p-", "tpu-v5p", 2, 4, 8960},
    {"v6e-", "tpu-v6e", 1, 1, 256, "cores: 44, ram: 176 GB"},
    {"v7x-", "tpu-v7x", 2, 1, 9216},
    {"tpu7x-", "tpu-v7x", 2, 1, 9216},
});

/// The number of chips in the smallest block in which every row has a wraparound link, or 1 if each
/// row wraps around independently of the others.
int64_t block_chips(const LinkSpec& link) {
  const double chips = std::pow(real(link.wraparound_from), real(link.dimensions));
  return link.wraparound_together && chips <= kMaxDevices ? std::llround(chips) : 1;
}

std::string slice_text(const Family& family, std::string_view number, const std::string& place) {
  const LinkSpec link = read_chip(std::string(family.preset)).hardware.link;
  const int64_t block = block_chips(link);
  std::vector<std::string> usual;
  for (int64_t chips = family.fewest_chips; chips <= family.most_chips; ++chips) {
    const bool is_usual = (std::has_single_bit(static_cast<uint64_t>(chips)) && chips != 2) ||
                          chips == family.most_chips;
    const std::string name = fmt::format("{}{}", family.prefix, chips * family.cores);
    if ((is_usual || (block > 1 && chips % block == 0)) &&
        name.substr(family.prefix.size()) == number) {
      return fmt::format(
          "{{extends: {}, name: {}, description: A slice of {}, link.slice: {}, host: {{{}}}}}",
          family.preset, name, family.preset, fmt::join(torus_sides(chips, link), "x"),
          chips == 1 ? family.host_of_one : "");
    }
    if (is_usual) {
      usual.push_back(name);
    }
  }
  throw InputError(
      place, fmt::format("there is no slice {}{}; give one of {}, or {} with --mesh", family.prefix,
                         number, fmt::join(usual, ", "), family.preset));
}

}  // namespace

std::vector<int64_t> torus_sides(int64_t chips, const LinkSpec& link) {
  const int64_t block = block_chips(link);
  const int64_t unit = block > 1 && chips % block == 0 ? link.wraparound_from : 1;
  chips /= unit > 1 ? block : 1;
  std::vector<int64_t> sides;
  for (int64_t left = link.dimensions; left > 0; --left) {
    auto side = static_cast<int64_t>(std::pow(real(chips), 1 / real(left)) + 1e-6);
    while (chips % side != 0) {
      --side;
    }
    sides.push_back(side * unit);
    chips /= side;
  }
  std::ranges::sort(sides);
  return sides;
}

std::vector<int64_t> slice_sides(const ChipConfig& chip, const std::string& place) {
  if (chip.slice.empty()) {
    return {};
  }
  const LinkSpec& link = chip.hardware.link;
  const std::string text = lower_case(chip.slice);
  std::vector<int64_t> sides;
  int64_t devices = link.replicas_per_chip;
  for (const std::string_view side : split(text, 'x')) {
    sides.push_back(parse_integer(side, place + ": link.slice, such as 4x8", 1, kMaxDevices));
    devices *= sides.back();
    require(devices <= kMaxDevices, "{}: link.slice has more than the limit of {} devices", place,
            kMaxDevices);
  }
  require(std::ssize(sides) <= link.dimensions,
          "{}: link.slice is {}, but link.dimensions is {}; raise that, or give fewer sides", place,
          quote(chip.slice), link.dimensions);
  return sides;
}

std::optional<int64_t> slice_devices(const ChipConfig& chip) {
  int64_t devices = chip.hardware.link.replicas_per_chip;
  for (const int64_t side : slice_sides(chip)) {
    devices *= side;
  }
  return chip.slice.empty() ? std::nullopt : std::optional(devices);
}

std::optional<std::string> slice_file(const std::string& name, const std::string& place) {
  const std::string lower = lower_case(name);
  const std::string_view own = std::string_view(lower).substr(lower.starts_with("tpu-") ? 4 : 0);
  for (const Family& family : kFamilies) {
    if (own.starts_with(family.prefix) &&
        own.find_first_not_of("0123456789", family.prefix.size()) == std::string_view::npos) {
      return slice_text(family, own.substr(family.prefix.size()), place);
    }
  }
  return std::nullopt;
}

}  // namespace tpusim
