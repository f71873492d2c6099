// The files that were new with format 2 of results, which every later version must read unchanged.
#include <gtest/gtest.h>

#include "sim/driver/replay.h"

namespace tpusim {
namespace {

TEST(Format2, AProgramRunsAsItDid) {
  const std::string path = TPUSIM_SOURCE_DIR "/tests/formats/2/matmul.program";
  const Result result = replay(load_program(path, {}), {.workload = path});
  EXPECT_EQ(result.workload_name, "two \"layers\"");
  EXPECT_EQ(result.examples_per_step, 2 * 4);
  ASSERT_EQ(result.layers.size(), 2);
  // Two rounds of two blocks, each of two folds of M + 2R + C - 2 cycles.
  EXPECT_EQ(result.layers[0].cost.cycles, Cycles(2 * 2 * 2 * (100 + 2 * 64 + 64 - 2)));
  EXPECT_EQ(result.layers[0].cost.macs, 2 * 100 * 128 * 128);
  EXPECT_EQ(result.layers[0].cost.hbm_read_bytes, Bytes(2 * (25600 + 32768)));
  // Once: 20 registers of 1,024 elements, on 2 ALUs.
  EXPECT_EQ(result.layers[1].cost.cycles, Cycles(10));
  EXPECT_EQ(result.layers[1].cost.hbm_write_bytes, Bytes(25600));
  EXPECT_EQ(result.layers[1].cost.vmem_peak_bytes, Bytes(2 * 25600));
}

}  // namespace
}  // namespace tpusim
