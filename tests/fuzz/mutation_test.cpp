// The quick, seeded counterpart of tools/fuzz.
#include <gtest/gtest.h>

#include "tests/fuzz/targets.h"
#include "tests/support/random.h"

namespace tpusim {
namespace {

constexpr int kTries = 150;

std::string mutate(std::string bytes, Random& random) {
  const auto somewhere = [&] { return static_cast<size_t>(random.between(0, std::ssize(bytes))); };
  const size_t at = somewhere();
  const auto length = static_cast<size_t>(random.log_between(1, 40));
  switch (random.between(0, 5)) {
    case 0:
      return bytes.replace(at, 1, 1, static_cast<char>(random.between(0, 255)));
    case 1:
      return bytes.erase(at, length);
    case 2:
      return bytes.insert(at, bytes.substr(somewhere(), length));
    case 3:
      return bytes.substr(0, at);
    default:
      // A number at an edge leaves the syntax whole, and so gets furthest.
      const size_t digit = std::min(bytes.find_first_of("0123456789", at), bytes.size());
      return bytes.replace(digit, bytes.find_first_not_of("0123456789", digit) - digit,
                           random.pick({"0", "1", "-1", "7", "2147483648", "4611686018427387904",
                                        "9223372036854775807", "1e308", "nan", "[]", "{}"}));
  }
}

TEST(Readers, AcceptTheirSeeds) {
  for (const FuzzTarget& target : fuzz_targets()) {
    for (const std::string& seed : target.seeds) {
      EXPECT_EQ(refusal(target, seed), "") << target.name;
    }
  }
}

TEST(Readers, AcceptADamagedFileOrRefuseItAsBadInput) {
  for (const FuzzTarget& target : fuzz_targets()) {
    Random random(1);
    for (int i = 0; i < kTries; ++i) {
      std::string bytes = target.seeds[i % target.seeds.size()];
      for (int64_t edits = random.log_between(1, 4); edits > 0; --edits) {
        bytes = mutate(bytes, random);
      }
      EXPECT_NO_THROW(refusal(target, bytes))
          << target.name << ": " << testing::PrintToString(bytes);
    }
  }
}

}  // namespace
}  // namespace tpusim
