// The estimate of the wait, with times that the tests give.
#include <gmock/gmock.h>
#include <pty.h>

#include <array>
#include <cmath>
#include <functional>

#include "sim/support/terminal/progress_bar.h"

namespace tpusim {
namespace {

/// The fraction of the work that is done after a number of seconds.
using WorkDone = std::function<double(double)>;

/// The whole time that each estimate predicts, with a report every `interval` seconds.
std::vector<double> predicted_times(const WorkDone& done, int reports, double interval = 0.125) {
  WaitEstimate wait;
  std::vector<double> times;
  for (int report = 1; report <= reports; ++report) {
    const double now = report * interval;
    if (const std::optional<double> left = wait.update(now, done(now))) {
      times.push_back(now + *left);
    }
  }
  return times;
}

auto are_all_near(double seconds, double tolerance) {
  return testing::AllOf(testing::Not(testing::IsEmpty()),
                        testing::Each(testing::DoubleNear(seconds, tolerance)));
}

TEST(WaitEstimate, ASteadyRateGivesTheTrueTime) {
  EXPECT_THAT(predicted_times([](double t) { return t / 600; }, 4800), are_all_near(600, 0.01));
}

TEST(WaitEstimate, CompilingIsNoPartOfTheRate) {
  EXPECT_THAT(predicted_times([](double t) { return std::max(0.0, t - 100) / 10; }, 880),
              are_all_near(110, 0.01));
}

TEST(WaitEstimate, ATinyFractionGivesNoneHoweverSteadyItsRate) {
  // A rate of 23 hours, until fast-forward ends the run after 15 s.
  EXPECT_THAT(predicted_times([](double t) { return t < 15 ? t / (23 * 3600) : 1; }, 120),
              testing::IsEmpty());
}

TEST(WaitEstimate, ARateThatKeepsChangingGivesNone) {
  EXPECT_THAT(predicted_times([](double t) { return std::pow(t / 60, 3); }, 480),
              testing::IsEmpty());
  EXPECT_THAT(predicted_times([](double /*t*/) { return 0.5; }, 480), testing::IsEmpty());
}

TEST(WaitEstimate, AnEarlyJumpIsNoPartOfTheRate) {
  EXPECT_THAT(predicted_times([](double t) { return (t < 2 ? 0 : 0.5) + t / 200; }, 800),
              are_all_near(100, 0.01));
}

TEST(WaitEstimate, AFewLongStepsAreEnough) {
  EXPECT_THAT(predicted_times([](double t) { return t / 300; }, 10, 30), are_all_near(300, 0.01));
}

TEST(Progress, TheLineHasTheTimeLeftOnlyIfItIsKnown) {
  EXPECT_EQ(format_progress(0.4, 90), "[########............]  40%  1:30 left");
  EXPECT_EQ(format_progress(0.4, std::nullopt), "[########............]  40%");
}

/// What arrives at `ends[0]` from a bar on `ends[1]`, which is updated four times a second.
std::string bar_output(std::array<int, 2> ends, const WorkDone& done, double seconds) {
  {
    const ProgressBar::Time start;
    ProgressBar bar(ends[1], start);
    for (int tick = 1; tick <= 4 * seconds; ++tick) {
      bar.update(done(tick / 4.0), start + tick * std::chrono::milliseconds(250));
    }
  }
  close(ends[1]);
  std::string text;
  for (char c = 0; read(ends[0], &c, 1) == 1;) {
    text += c;
  }
  close(ends[0]);
  return text;
}

TEST(Progress, APipeGetsOneEstimateAndOnlyOfLongWork) {
  const auto piped = [](double whole, double seconds) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    return bar_output(
        ends, [=](double t) { return t / whole; }, seconds);
  };
  EXPECT_EQ(piped(100, 100), "");
  EXPECT_EQ(piped(23 * 3600, 15), "");
  EXPECT_EQ(piped(600, 600), "tpusim: note: this will take about 10.0 min\n");
  EXPECT_EQ(piped(7200, 7200),
            "tpusim: note: 1.7% is done after 2.00 min\n"
            "tpusim: note: this will take about 2.00 h\n");
}

TEST(Progress, IsDrawnAndWipedOnATerminalOnceARunIsLong) {
  std::array<int, 2> ends{};
  const auto open_terminal = [&] { return openpty(&ends[0], &ends[1], nullptr, nullptr, nullptr); };
  if (open_terminal() != 0) {
    GTEST_SKIP() << "This host has no pseudo-terminals.";
  }
  const WorkDone done = [](double t) { return t / 10; };
  EXPECT_THAT(bar_output(ends, done, 5), testing::MatchesRegex("\r.*50%  0:05 left.*\r\x1b.K"));
  ASSERT_EQ(open_terminal(), 0);
  EXPECT_EQ(bar_output(ends, done, 0.25), "");
}

}  // namespace
}  // namespace tpusim
