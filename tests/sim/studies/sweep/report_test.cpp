#include <gmock/gmock.h>

#include <algorithm>

#include "sim/studies/sweep/report/sweep_analysis.h"
#include "sim/studies/sweep/report/sweep_result.h"

namespace tpusim {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct Figures {
  double seconds;
  double utilization;
  double joules;
  int64_t pes = 1;
  int64_t vmem_bytes = 1;
  double area = 1;
};

/// Workloads w0, w1... at designs d0, d1...
SweepResult sweep_of(const std::vector<std::vector<Figures>>& workloads) {
  SweepResult sweep;
  sweep.keys = {"key"};
  sweep.metrics = {"seconds", "mxu_utilization", "total_energy_joules", "area_mm2",
                   "watts",   "reticles",        "accuracy.mean_error"};
  for (const std::vector<Figures>& designs : workloads) {
    for (size_t i = 0; i < designs.size(); ++i) {
      SweepPoint& point = sweep.points.emplace_back();
      point.workload = sweep.workloads.size();
      point.values = {"d" + std::to_string(i)};
      point.figures = {designs[i].seconds,
                       designs[i].utilization,
                       designs[i].joules,
                       designs[i].area,
                       designs[i].joules / designs[i].seconds,
                       designs[i].area / 858,
                       0.1};
      point.pes = designs[i].pes;
      point.vmem_bytes = designs[i].vmem_bytes;
    }
    sweep.workloads.push_back("w" + std::to_string(sweep.workloads.size()));
  }
  return sweep;
}

std::vector<size_t> designs_of(const std::vector<Score>& scores) {
  std::vector<size_t> designs(scores.size());
  std::ranges::transform(scores, designs.begin(), &Score::design);
  return designs;
}

void fail(SweepPoint& point, const std::string& error) {
  point.error = error;
  point.figures.clear();
}

SweepResult six_designs() {
  return sweep_of({{
      {4, 0.9, 5, 1, 8},
      {2, 0.5, 3, 4, 8},
      {1, 0.2, 9, 16, 8},
      {2, 0.4, 4, 2, 4},  // As fast as d1, with more energy but less hardware.
      {3, 0.3, 3, 4, 2},  // The energy of d1, but slower.
      {2, 0.5, 3, 4, 8},  // d1 again.
  }});
}

TEST(SweepAnalysis, FrontsHoldTheUnbeatenDesignsFastestFirst) {
  const std::vector<Score> scores = score_workloads(six_designs())[0];
  EXPECT_THAT(designs_of(pareto_front(scores, kSweepCosts[2])), ElementsAre(2, 1));
  EXPECT_THAT(designs_of(pareto_front(scores, kSweepCosts[3])), ElementsAre(2, 3, 0));
  EXPECT_THAT(designs_of(pareto_front(scores, kSweepCosts[4])), ElementsAre(2, 3, 4));
}

TEST(SweepAnalysis, ADesignThatDoesNotFitIsOffTheFrontAndHidesNoOther) {
  SweepResult sweep = six_designs();
  sweep.points[2].fits = false;
  sweep.points[3].fits = false;
  EXPECT_THAT(designs_of(pareto_front(score_workloads(sweep)[0], kSweepCosts[3])),
              ElementsAre(1, 0));
}

TEST(SweepSummary, CountsThePointsThatBreakEachLimit) {
  SweepResult sweep = six_designs();
  sweep.limits = {{.column = "seconds", .max = 2, .text = "fast"},
                  {.column = "watts", .max = 8, .text = "cool"}};
  EXPECT_THAT(format_sweep_summary(sweep),
              HasSubstr("Limit: fast, broken at 2 points\nLimit: cool, broken at 1 point\n"));
}

TEST(SweepSummary, NamesTheBestForEachGoalAndGivesATieToTheFaster) {
  EXPECT_THAT(format_sweep_summary(six_designs()),
              AllOf(ContainsRegex("Design +A +B +C +D\nkey +d2 +d0 +d1 +d4\nPEs +16 +1 +4 +4\n"),
                    HasSubstr("best time: A; best utilization: B; best energy: C\n"),
                    ContainsRegex("C +2.00 s +50.0% +3.00 J +1.50 W +1.00 mm2 +power\n"),
                    HasSubstr("for one step"), Not(HasSubstr("Across")), Not(HasSubstr("*"))));
}

TEST(SweepAnalysis, MeansAreGeometricAndLeaveOutADesignWhereAWorkloadFailed) {
  SweepResult sweep = sweep_of({{{1, 0.1, 2}, {3, 0.5, 1}, {1, 1, 1}},  //
                                {{100, 0.4, 8}, {48, 0.5, 1}, {1, 1, 1}}});
  fail(sweep.points[5], "no tiling");
  sweep.points[4].fits = false;
  const std::vector<Score> means = score_across(score_workloads(sweep));
  ASSERT_THAT(designs_of(means), ElementsAre(0, 1));
  EXPECT_NEAR(means[0].seconds, 10, 1e-12);
  EXPECT_NEAR(means[0].utilization, 0.2, 1e-12);
  EXPECT_NEAR(means[0].joules, 4, 1e-12);
  EXPECT_NEAR(means[1].seconds, 12, 1e-12);
  EXPECT_TRUE(means[0].fits);
  EXPECT_FALSE(means[1].fits);
}

TEST(SweepSummary, ComparesPerExampleOnlyWhereAWorkloadsBatchVaries) {
  SweepResult sweep = sweep_of({{{1, 0.1, 1}, {4, 0.2, 2}}});
  sweep.points[1].examples_per_step = 8;
  EXPECT_THAT(format_sweep_summary(sweep),
              AllOf(ContainsRegex("key +d1\n"), ContainsRegex("A +500 ms +20.0% +250 mJ"),
                    HasSubstr("for one example")));

  sweep = sweep_of({{{1, 0.1, 1}}, {{4, 0.2, 2}}});
  sweep.points[1].examples_per_step = 8;
  EXPECT_FALSE(compares_per_example(sweep));
}

TEST(SweepSummary, MarksAWinnerThatDoesNotFitAndNamesTheBestThatDoes) {
  SweepResult sweep = six_designs();
  sweep.points[2].fits = false;
  EXPECT_THAT(format_sweep_summary(sweep), AllOf(ContainsRegex("key +d2 +d1 "),
                                                 HasSubstr("best time: A; best time that fits: B;"),
                                                 ContainsRegex("A +1.00 s[^\n]*\\*\n"),
                                                 HasSubstr("* does not fit in memory: 1 point ")));
}

TEST(SweepSummary, SaysWhichPointsAreBeyondTheReticle) {
  EXPECT_THAT(format_sweep_summary(sweep_of({{{1, 1, 1, 1, 1, 900}, {2, 1, 1, 1, 1, 800}}})),
              HasSubstr("beyond the reticle at 1 point"));
}

TEST(SweepAnalysis, ASearchedColumnWithAZeroHasAnArithmeticMean) {
  SweepResult sweep = sweep_of({{{1, 0, 1}, {1, 0.1, 1}}, {{1, 0.9, 1}, {1, 0.2, 1}}});
  sweep.search = {.column = "mxu_utilization"};
  const std::vector<Score> means = score_across(score_workloads(sweep));
  EXPECT_DOUBLE_EQ(means[0].objective, 0.45);
  EXPECT_DOUBLE_EQ(means[1].objective, 0.15);
}

TEST(SweepSummary, CountsErrorsAndShowsTheFirstAsText) {
  SweepResult sweep = sweep_of({{{1, 1, 1}, {1, 1, 1}}});
  fail(sweep.points[0], "first\x1b[2J");
  fail(sweep.points[1], "second");
  EXPECT_THAT(format_sweep_summary(sweep),
              AllOf(HasSubstr("2 points with an error. The first is w0, key=d0:\n  first\\x1b[2J"),
                    HasSubstr("no design to compare"), Not(HasSubstr("second"))));
}

TEST(SweepSummary, StaysShortForTenThousandPoints) {
  std::vector<Figures> all_on_the_front;
  for (int64_t i = 1; i <= 10'000; ++i) {
    all_on_the_front.push_back({static_cast<double>(i), 0.5, static_cast<double>(i), 1, 1,
                                static_cast<double>(20'000 - i)});
  }
  const std::string designs = format_sweep_summary(sweep_of({all_on_the_front}));
  EXPECT_LT(std::ranges::count(designs, '\n'), 24);
  EXPECT_THAT(designs, AllOf(HasSubstr("(6 of 10,000)"), HasSubstr(" d9999")));

  const std::string workloads =
      format_sweep_summary(sweep_of(std::vector(10'000, std::vector<Figures>{{1, 1, 1}})));
  EXPECT_LT(std::ranges::count(workloads, '\n'), 100);
  EXPECT_THAT(workloads, HasSubstr("9,992 more workloads"));
}

}  // namespace
}  // namespace tpusim
