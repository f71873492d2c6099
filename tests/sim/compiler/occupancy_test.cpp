#include "sim/compiler/scheduling/occupancy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "models/base/units.h"
#include "models/memory/room.h"

namespace tpusim {
namespace {

TEST(VmemOccupancy, AgreesWithAWalkThroughTheLayers) {
  constexpr size_t kLayers = 37;
  VmemOccupancy occupancy(kLayers);
  std::vector<int64_t> kept(kLayers);
  std::vector<int64_t> scratch(kLayers);
  for (size_t round = 0; round < 200; ++round) {
    const size_t first = round * 7 % kLayers;
    const size_t last = std::min(kLayers - 1, first + round % 13);
    occupancy.keep(first, last, {.vmem = Room::undivided(Bytes(3))});
    for (size_t at = first; at <= last; ++at) {
      kept[at] += 3;
    }
    scratch[last] = static_cast<int64_t>(round * 11 % 50);
    occupancy.set_scratch(last, Room::undivided(Bytes(scratch[last])));

    const int64_t limit = kept[first] + 25;
    std::optional<size_t> expected;
    for (size_t at = first; at <= last && !expected; ++at) {
      if (kept[at] + scratch[at] > limit) {
        expected = at;
      }
    }
    const auto is_too_high = [&](const VmemOccupancy::Use& use) {
      return use.with_scratch.total() > Bytes(limit);
    };
    EXPECT_EQ(occupancy.find(first, last, is_too_high), expected) << round;
    EXPECT_EQ(occupancy.kept(round % kLayers).vmem.total().count(), kept[round % kLayers]);
  }
}

}  // namespace
}  // namespace tpusim
