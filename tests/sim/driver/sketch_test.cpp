#include "sim/driver/sketch.h"

#include <gtest/gtest.h>

#include "sim/config/chip_config.h"
#include "sim/workload/workload.h"

namespace tpusim {
namespace {

// A v3 core has 2 x 128 x 128 PEs at 940 MHz, which multiply fp32 operands in bf16.
TEST(Sketch, ALargeMatmulTakesItsTimeAtPeakInEitherType) {
  const Sketch sketch(load_workload("matmul:8192x8192x8192"));
  for (const Precision precision : {Precision::BFloat16, Precision::Float32}) {
    EXPECT_NEAR(sketch.estimate(load_chip("tpu-v3"), {.compile = {.precision = precision}}).seconds,
                0x1p39 / (2 * 128 * 128 * 940e6), 1e-4);
  }
}

}  // namespace
}  // namespace tpusim
