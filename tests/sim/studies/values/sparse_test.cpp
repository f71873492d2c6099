#include <fmt/format.h>
#include <gmock/gmock.h>

#include "sim/studies/values/product.h"
#include "tests/support/input_error.h"
#include "tests/support/random.h"

namespace tpusim {
namespace {

TEST(SparseValues, AllThreeModelsAgreeAndIntegerProductsAreExact) {
  for (uint64_t seed = 0; seed < 36; ++seed) {
    Random random(seed);
    const Sparsity sparsity = random.pick<Sparsity>({{2, 4}, {1, 4}, {3, 4}, {2, 8}, {1, 3}});
    const bool integers = random.coin();
    Operands operands = make_operands({random.between(1, 20),
                                       random.between(1, 20),
                                       random.between(8, 90),
                                       seed,
                                       {},
                                       integers ? std::optional(DataType::Int8) : std::nullopt});
    prune(operands.rhs, sparsity);
    ChipConfig chip = load_chip(
        "textbook", {"mxu.skips_zeros=true", "mxu.model=clocked", "compiler.swap_operands=true",
                     fmt::format("mxu.rows={}", random.between(2, 5)),
                     fmt::format("mxu.cols={}", random.between(2, 5)),
                     fmt::format("mxu.count={}", random.between(1, 2)),
                     fmt::format("mxu.dataflow={}", random.pick({"ws", "os", "is"})),
                     fmt::format("mxu.overlap={}", random.coin()),
                     fmt::format("mxu.load_rate={}", random.between(1, 2)),
                     fmt::format("vmem.capacity={}", random.pick({"1 KiB", "1 MiB"}))});
    const RunOptions options{
        .compile = {.precision = integers ? Precision::Int8 : Precision::BFloat16,
                    .sparsity = sparsity}};

    const Product clocked = multiply(operands, chip, options);
    chip.hardware.mxu.model = MxuModel::Wired;
    const Product wired = multiply(operands, chip, options);
    chip.hardware.mxu.model = MxuModel::Timed;
    const Result timed = simulate(load_workload(clocked.result.workload_name), chip, options);
    EXPECT_EQ(clocked.sums.values, wired.sums.values) << seed;
    EXPECT_EQ(clocked.result.total.cycles, timed.total.cycles) << seed;
    EXPECT_EQ(wired.result.total.cycles, timed.total.cycles) << seed;
    EXPECT_THAT(clocked.sums.values, testing::Pointwise(testing::DoubleNear(integers ? 0 : 0.05),
                                                        reference_product(operands)))
        << seed;
  }
}

TEST(SparseValues, SkippingZerosGivesTheBitsOfADenseArrayWithTwiceTheRows) {
  Operands operands = make_operands({9, 11, 70});
  prune(operands.rhs, {2, 4});
  const Product sparse = multiply(
      operands, load_chip("textbook", {"mxu.model=clocked", "mxu.rows=4", "mxu.skips_zeros=true"}),
      {.compile = {.sparsity = Sparsity{2, 4}}});
  EXPECT_EQ(
      sparse.sums.values,
      multiply(operands, load_chip("textbook", {"mxu.model=clocked", "mxu.rows=8"})).sums.values);
}

TEST(SparseValues, PruningKeepsTheLargestAndDenseWeightsAreRefused) {
  Matrix weights{"B", 6, 1, DataType::Float32, {1, -4, 3, 2, 5, 6}};
  EXPECT_INPUT_ERROR(check_sparse(weights, {2, 4}), "B: column 0 has 4", "rows 0 to 3");
  prune(weights, {2, 4});
  EXPECT_THAT(weights.values, testing::ElementsAre(0, -4, 3, 0, 5, 6));
}

}  // namespace
}  // namespace tpusim
