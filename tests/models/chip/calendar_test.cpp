#include "models/base/calendar.h"

#include <gtest/gtest.h>

namespace tpusim {
namespace {

TEST(Calendar, AFlowGetsWhatEarlierOnesHaveLeft) {
  Calendar calendar;
  // Half of the capacity from 10 to 30.
  EXPECT_EQ(calendar.book(0, {10, 10, 30}).end, 30);
  // 10 before that, 10 beside it and 5 afterwards.
  EXPECT_EQ(calendar.book(0, {25}).end, 35);
  EXPECT_EQ(calendar.book(0, {2, 0, 0, 0.5}).end, 35 + 4);
}

// Units count in whole cycles, and DMA converts from picoseconds, so their times differ by a
// little.
TEST(Calendar, AFlowFromTheForgottenPastBeginsAtItsEnd) {
  Calendar calendar;
  calendar.book(0, {10});
  EXPECT_EQ(calendar.book(10, {5, 10, 10}).end, 15);
  calendar.book(15, {5, 20, 20});
  EXPECT_EQ(calendar.book(14.999, {1, 14.999, 14.999}).end, 16);
}

}  // namespace
}  // namespace tpusim
