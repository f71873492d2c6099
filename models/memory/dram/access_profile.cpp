#include "models/memory/dram/access_profile.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// The values of an address field that the pattern visits. Within the field's period, runs start
/// only at multiples of the greatest common divisor of the strides.
FieldReach reach(const AddressMap::Digit& digit, const AccessPattern& pattern, int64_t address) {
  const int64_t period = digit.period();
  int64_t length = pattern.run.count();
  if (length >= period) {
    return {digit.count, digit.count, digit.count};
  }
  int64_t pitch = period;
  int64_t copies = 1;
  for (int i = 0; i < pattern.depth; ++i) {
    const auto [count, stride] = pattern.levels[static_cast<size_t>(i)];
    const int64_t step = stride % period;
    if (step < digit.weight + length && copies == 1) {
      length += (count - 1) * step;
    } else if (step > 0) {
      pitch = std::gcd(pitch, step);
      copies *= count;
    }
  }
  const int64_t values = std::max<int64_t>(1, pitch / digit.weight);
  const int64_t width = std::min(values, ceil_div(address % digit.weight + length, digit.weight));
  return {std::min(digit.count / values, copies) * width, values, width};
}

/// The number of aligned blocks of `size` bytes that the pattern enters. A block counts again each
/// time the pattern returns to it.
double blocks_entered(const AccessPattern& pattern, int64_t address, int64_t size) {
  int64_t length = pattern.run.count();
  int64_t copies = 1;
  int64_t pitch = size;
  for (int i = 0; i < pattern.depth; ++i) {
    const auto [count, stride] = pattern.levels[static_cast<size_t>(i)];
    if (copies == 1 && stride - length < size) {
      length += (count - 1) * stride;
    } else {
      copies *= count;
      pitch = std::gcd(pitch, stride);
    }
  }
  // The copies are taken to start equally often at every multiple of `pitch` from the first copy's
  // offset.
  const int64_t last = address % pitch + length - 1;
  return real(copies) * (1 + real(last / pitch) * real(pitch) / real(size));
}

double bank_conflicts(const AddressMap& map, const AccessPattern& pattern) {
  const int64_t stripe = map.digit(AddressField::Column).period();
  const int64_t gap = pattern.levels[0].stride - pattern.run.count();
  // The gap between runs crosses either n or n + 1 stripe boundaries, depending on where the run
  // ends.
  const double longer = real(gap % stripe) / real(stripe);
  const auto conflicts = [&](int64_t stripes) {
    return stripes > 0 && stripes * stripe % map.row_weight() == 0 ? 1.0 : 0.0;
  };
  return real(pattern.runs() - 1) *
         (longer * conflicts(gap / stripe + 1) + (1 - longer) * conflicts(gap / stripe));
}

}  // namespace

AccessProfile profile_access(const AddressMap& map, Bytes burst, const AccessPattern& pattern) {
  using enum AddressField;
  const int64_t address = map.wrap(pattern.address);
  AccessProfile profile{.runs = pattern.runs()};
  int64_t pitch = burst.count();
  for (const AccessPattern::Level& level : pattern.levels) {
    pitch = std::gcd(pitch, level.stride);
  }
  const int64_t last = address % pitch + pattern.run.count() - 1;
  profile.bursts = pattern.runs() + mul_div(pattern.runs(), last / pitch * pitch, burst.count());
  profile.channels = reach(map.digit(Channel), pattern, address);
  profile.channel_bursts = real(ceil_div(profile.bursts, profile.channels.count));
  profile.groups = reach(map.digit(Group), pattern, address).count;
  const int64_t banks = reach(map.digit(Bank), pattern, address).count;
  profile.banks = profile.groups * banks;

  // Address fields less significant than the column select among rows that are open at the same
  // time.
  const AddressMap::Digit& column = map.digit(Column);
  const auto below_column = [&](AddressField field, int64_t values) {
    return real(map.digit(field).weight < column.weight ? values : 1);
  };
  profile.rows_at_once = below_column(Group, profile.groups) * below_column(Bank, banks);
  const double side_by_side = profile.rows_at_once * below_column(Channel, profile.channels.count);
  const double stripes = blocks_entered(pattern, address, column.period());
  profile.rows = std::min(real(profile.bursts), stripes * side_by_side);
  profile.conflicts = bank_conflicts(map, pattern);
  return profile;
}

BusiestChannel busiest_channel(const AddressMap::Digit& digit, const AccessPattern& pattern) {
  constexpr int64_t kMaxRuns = 512;
  // Each run adds one to a range of channels. The counts are stored as differences between adjacent
  // channels.
  std::vector<int64_t> steps(static_cast<size_t>(2 * digit.count));
  std::array<int64_t, AccessPattern::kMaxLevels> index{};
  auto address = static_cast<int64_t>(pattern.address);
  int64_t visits = 0;
  int64_t laps = 0;
  for (int64_t run = 0; run < std::min(kMaxRuns, pattern.runs()); ++run) {
    const int64_t first = address / digit.weight;
    const int64_t length = (address + pattern.run.count() - 1) / digit.weight - first + 1;
    visits += length;
    laps += length / digit.count;
    ++steps[static_cast<size_t>(first % digit.count)];
    --steps[static_cast<size_t>(first % digit.count + length % digit.count)];
    for (size_t i = 0; i < index.size(); ++i) {
      address += pattern.levels[i].stride;
      if (++index[i] < pattern.levels[i].count) {
        break;
      }
      address -= std::exchange(index[i], 0) * pattern.levels[i].stride;
    }
  }
  std::partial_sum(steps.begin(), steps.end(), steps.begin());
  int64_t busiest = 0;
  for (size_t channel = 0; channel < steps.size() / 2; ++channel) {
    busiest = std::max(busiest, laps + steps[channel] + steps[channel + steps.size() / 2]);
  }
  return {busiest, visits};
}

}  // namespace tpusim
