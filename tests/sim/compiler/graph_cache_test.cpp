#include "sim/compiler/graph_cache.h"

#include <gtest/gtest.h>

#include "sim/config/chip_keys.h"
#include "sim/support/error.h"
#include "sim/workload/workload.h"

namespace tpusim {
namespace {

std::string planned(Compilation compilation) {
  compile(compilation, kLastPlanningPass);
  return dump(compilation);
}

// Each key in turn takes the value that some very different chip gives it.
TEST(GraphCache, GivesWhatThePassesWouldWhicheverKeyChanges) {
  const CompileOptions options{.precision = Precision::Float32, .train = true, .replicas = 2};
  const ChipConfig base = load_chip("tpu-v3", {"link.overlap=true", "link.bucket=1MiB"});
  const std::array others{load_chip("t4"), load_chip("edge-npu")};
  int changed = 0;
  for (const Graph& graph :
       {load_workload("conv-layer"), load_workload("bert-block", {.seq = 16})}) {
    for (const ChipConfig& other : others) {
      for (const ChipKey& key : chip_keys()) {
        if (key.value(other) == key.value(base)) {
          continue;
        }
        ChipConfig chip = base;
        key.set(chip, setting_text(key.value(other)), "test");
        GraphCache cache(graph);
        const std::string before = planned(cache.start(base, options));
        try {
          const std::string fresh =
              planned(start_compilation(graph, chip, options, first_choices(chip, options)));
          ASSERT_EQ(planned(cache.start(chip, options)), fresh) << key.name;
          changed += fresh != before ? 1 : 0;
        } catch (const InputError&) {
          EXPECT_THROW(planned(cache.start(chip, options)), InputError) << key.name;
        }
      }
    }
  }
  EXPECT_GT(changed, 4);
}

}  // namespace
}  // namespace tpusim
