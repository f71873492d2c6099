// Runs that reuse an earlier program or simulation, against runs that start afresh.
#include <gtest/gtest.h>

#include "sim/config/chip_keys.h"
#include "sim/driver/compiled_run.h"
#include "sim/driver/simulate.h"
#include "sim/report/json.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

// Each key in turn takes the value that a very different chip gives it.
TEST(LastRun, GivesWhatAFreshRunWouldWhicheverKeyChanges) {
  const Graph graph = load_workload("matmul:300x200x100");
  const ChipConfig base = load_chip("tpu-v3");
  const std::string before = format_json(simulate(graph, base));
  int changed = 0;
  for (const ChipConfig& other : {load_chip("t4"), load_chip("edge-npu")}) {
    for (const ChipKey& key : chip_keys()) {
      if (key.value(other) == key.value(base)) {
        continue;
      }
      ChipConfig chip = base;
      std::string fresh;
      try {
        set_chip_key(chip, key.name, setting_text(key.value(other)), "test");
        check_chip(chip, "test");
        fresh = format_json(simulate(graph, chip));
      } catch (const InputError&) {
        continue;  // The value suits only the other chip.
      }
      LastRun last;
      simulate(graph, base, {.last_run = &last});
      ASSERT_EQ(format_json(simulate(graph, chip, {.last_run = &last})), fresh) << key.name;
      changed += fresh != before ? 1 : 0;
    }
  }
  EXPECT_GT(changed, 50);
}

TEST(LastRun, IsKeptOnlyWhileNothingButCostsChanges) {
  const Graph graph = load_workload("matmul:300x200x100");
  const auto is_kept = [&](const std::string& key) {
    LastRun last;
    last.compile(graph, load_chip("tpu-v3"), {}).warnings = {"marked"};
    return !last.compile(graph, load_chip("tpu-v3", {key}), {}).warnings.empty();
  };
  EXPECT_TRUE(is_kept("price.per_hour=7"));
  EXPECT_TRUE(is_kept("process=7 nm"));
  EXPECT_FALSE(is_kept("clock=700 MHz"));
}

TEST(LastRun, TakesTheAccountThatItsTrialLeftOut) {
  const Graph graph = load_workload("bert-block");
  const ChipConfig chip = load_chip("tpu-v3");
  LastRun last;
  simulate(graph, chip, {.takes_account = false, .last_run = &last});
  EXPECT_EQ(format_json(simulate(graph, chip, {.last_run = &last})),
            format_json(simulate(graph, chip)));
}

}  // namespace
}  // namespace tpusim
