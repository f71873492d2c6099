#include <gmock/gmock.h>

#include "models/kernel/kernel.h"
#include "tests/support/program.h"
#include "tpusim/systemc.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

#define EXPECT_ERROR(expression, text)                \
  EXPECT_THAT([&] { static_cast<void>(expression); }, \
              testing::ThrowsMessage<Error>(HasSubstr(text)))

const Overrides kSmall{"mxu.rows=4", "mxu.cols=4", "clock=1GHz"};

TEST(Library, ReadsFiguresByTheirKeys) {
  const Report report = run("matmul:8x4x4", "textbook", kSmall);
  EXPECT_EQ(report.integer("total.cycles"), 8 + 2 * 4 + 4 - 2);
  EXPECT_DOUBLE_EQ(report.number("total.seconds"), 18e-9);
  EXPECT_EQ(report.size("layers"), 1);
  EXPECT_EQ(report.integer("layers.0.macs"), 8 * 4 * 4);
  EXPECT_EQ(report.text("chip.mxu.dataflow"), "ws");
  EXPECT_TRUE(report.boolean("memory.fits"));
  EXPECT_ERROR(report.number("total.cycels"), "did you mean 'cycles'");
  EXPECT_ERROR(report.integer("total.seconds"), "expected an integer");
  EXPECT_ERROR(report.integer("layers.1.macs"), "layers.1.macs");
  EXPECT_ERROR(report.integer("total.cycles.more"), "nothing lies below");
}

TEST(Library, GivesTheProgramsJson) {
  EXPECT_EQ(
      run("mlp", "tpu-v3", {"mxu.count=1"}, {{"batch", "8"}, {"train", "true"}}).json(),
      run_tpusim({"run", "mlp", "--set", "mxu.count=1", "--batch", "8", "--train", "--json"}).out);
}

TEST(Library, BadInputIsItsOwnErrorType) {
  EXPECT_ERROR(run("mlp", "tpu-v3", {}, {{"bacth", "8"}}), "did you mean 'batch'");
  EXPECT_ERROR(run("mlp", "tpu-v3", {"mxu.row=4"}), "mxu.rows");
  EXPECT_ERROR(run("resnet5", "tpu-v3"), "resnet50");
}

TEST(Library, RefusesOptionsThatContradictEachOther) {
  EXPECT_ERROR(
      run("mlp", "tpu-v3", {}, {{"train", "true"}, {"remat", "true"}, {"no-remat", "true"}}),
      "no-remat: it contradicts remat");
}

TEST(Library, AFigureThatHasNoValueIsNotANumber) {
  EXPECT_ERROR(run("mlp", "tpu-v3", {}, {{"input-rate", "10"}}).number("schedule.cost"),
               "expected a number, but found null");
}

TEST(MatrixUnit, StartsAProductOnTheNextClockEdge) {
  Kernel kernel;
  MatrixUnit mxu("mxu", "textbook", kSmall);
  sc_core::sc_start(2.5, sc_core::SC_NS);
  const MatmulJob first = mxu.submit(2, 2, 2, {1, 2, 3, 4}, {5, 6, 7, 8});
  const MatmulJob second = mxu.submit(1, 1, 2, {1, 2}, {3, 4});
  EXPECT_ERROR(first.sums(), "not finished");
  kernel.run();
  EXPECT_THAT(first.sums(), ElementsAre(19, 22, 43, 50));
  EXPECT_THAT(second.sums(), ElementsAre(11));
  // A fold takes M + 2R + C - 2 cycles.
  EXPECT_EQ(first.cycles(), 12);
  EXPECT_EQ(second.cycles(), 12 + 11);
}

TEST(MatrixUnit, RefusesWhatItCannotMultiply) {
  const Kernel kernel;
  MatrixUnit mxu("mxu", "textbook", kSmall);
  EXPECT_ERROR(mxu.submit(2, 2, 2, {1, 2, 3}, {5, 6, 7, 8}), "lhs is 2 x 2 and has 3 values");
  EXPECT_ERROR(mxu.submit(0, 1, 1, {}, {1}), "sizes from 1");
  EXPECT_ERROR(MatrixUnit("timed", "textbook", {"mxu.model=timed"}), "no values");
  EXPECT_ERROR(MatrixUnit("integer", "tpu-v1"), "only int8");
}

}  // namespace
}  // namespace tpusim
