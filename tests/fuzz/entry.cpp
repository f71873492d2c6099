// What libFuzzer calls. TPUSIM_FUZZ names the target, whose seeds go into the folder ./corpus.
// Without a valid name, the program lists the names.
#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>

#include "sim/support/files.h"
#include "tests/fuzz/targets.h"

namespace tpusim {
namespace {

FuzzTarget choose_target() {
  const char* name = std::getenv("TPUSIM_FUZZ");
  const std::vector<FuzzTarget> targets = fuzz_targets();
  for (const FuzzTarget& target : targets) {
    if (name != nullptr && target.name == name) {
      return target;
    }
  }
  for (const FuzzTarget& target : targets) {
    fmt::print("{}\n", target.name);
  }
  std::exit(name == nullptr ? 0 : 2);
}

const FuzzTarget& chosen_target() {
  static const FuzzTarget kTarget = choose_target();
  return kTarget;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  int number = 0;
  for (const std::string& seed : chosen_target().seeds) {
    write_file(fmt::format("corpus/seed{}", ++number), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  refusal(chosen_target(), {bytes, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tpusim
