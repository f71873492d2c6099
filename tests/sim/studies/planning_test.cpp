#include <gmock/gmock.h>

#include <set>

#include "models/base/integer.h"
#include "sim/result/job.h"
#include "sim/studies/fit/batch_search.h"

namespace tpusim {
namespace {

/// Half a second for 8 x 16 examples: 256 examples a second.
constexpr StepTime kStep{.seconds = 0.5, .examples = 16, .replicas = 8};

JobEstimate job_of(const JobOptions& options) {
  return estimate_job(kStep, options, {}).value_or(JobEstimate());
}

TEST(JobEstimate, AShortLastBatchTakesAWholeStep) {
  const JobEstimate job = job_of({.examples = 1281, .epochs = 3600, .price = 2});
  EXPECT_EQ(job.steps_per_epoch, 11);
  EXPECT_DOUBLE_EQ(job.epoch_seconds, 5.5);
  EXPECT_DOUBLE_EQ(job.total_seconds, 5.5 * 3600);
  EXPECT_DOUBLE_EQ(job.cost, 5.5 * 8 * 2);
  EXPECT_FALSE(job.input_bound);
}

TEST(JobEstimate, TheSlowerOfInputAndDevicesSetsThePace) {
  EXPECT_DOUBLE_EQ(job_of({.examples = 1280, .input_rate = 64}).epoch_seconds, 20);
  EXPECT_DOUBLE_EQ(job_of({.examples = 1280, .input_rate = 999}).epoch_seconds, 5);
}

TEST(JobEstimate, AnInputRateAloneSaysWhetherItIsTheLimit) {
  EXPECT_TRUE(job_of({.input_rate = 255}).input_bound);
  EXPECT_FALSE(job_of({.input_rate = 256}).input_bound);
  EXPECT_DOUBLE_EQ(job_of({.input_rate = 1}).needed_input_rate, 256);
  EXPECT_FALSE(estimate_job(kStep, {}, {}).has_value());
}

TEST(BatchSearch, FindsTheEndOfAStairInFewTries) {
  for (const int64_t stair : {1, 8, 128}) {
    for (const int64_t room : {0, 1, 7, 8, 100, 128, 129, 1000, 123'456'789}) {
      std::set<int64_t> tried;
      const auto peak = [&](int64_t batch) {
        EXPECT_TRUE(tried.insert(batch).second);
        return Bytes(5000 + 10 * round_up(batch, stair));
      };
      EXPECT_EQ(largest_batch(peak, Bytes(5000 + 10 * room)), room / stair * stair);
      EXPECT_LE(tried.size(), room < 10'000 ? 12 : 30) << stair << " " << room;
    }
  }
}

TEST(BatchSearch, ARightGuessTakesTwoTriesAndAWrongOneChangesNothing) {
  int tries = 0;
  const auto peak = [&](int64_t batch) {
    ++tries;
    return Bytes(10 * batch);
  };
  EXPECT_EQ(largest_batch(peak, Bytes(775), 77), 77);
  EXPECT_EQ(tries, 2);
  for (const int64_t guess : {1, 76, 78, 5000}) {
    EXPECT_EQ(largest_batch(peak, Bytes(775), guess), 77) << guess;
  }
  EXPECT_EQ(largest_batch(peak, Bytes(5), 1), 0);
}

TEST(BatchSearch, StopsBeforeABatchThatCannotBeBuilt) {
  const auto peak = [](int64_t batch) {
    return batch <= 777 ? std::optional(Bytes(batch)) : std::nullopt;
  };
  EXPECT_EQ(largest_batch(peak, Bytes(int64_t{1} << 62)), 777);
}

TEST(BatchSearch, EndsWhenThePeakNeverGrows) {
  EXPECT_EQ(largest_batch([](int64_t) { return Bytes(1); }, Bytes(2)), kMaxSearchedBatch);
}

}  // namespace
}  // namespace tpusim
