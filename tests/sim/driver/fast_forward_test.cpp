// When a run is fast-forwarded, and what its Result then says.
#include <gmock/gmock.h>

#include <numeric>

#include "sim/driver/simulate.h"
#include "sim/report/json.h"
#include "sim/report/summary.h"
#include "sim/workload/workload.h"
#include "tests/support/cases.h"

namespace tpusim {
namespace {

ChipConfig small_chip() {
  return load_chip("tpu-v3", {"mxu.rows=16", "mxu.cols=16", "vmem.capacity=64KiB"});
}

TEST(FastForward, IsUsedOnlyOnLongRunsAndSaysSo) {
  EXPECT_FALSE(simulate(load_workload("resnet50"), load_chip("tpu-v3")).fast_forwarded);
  const Graph graph = matmul_graph(3000, 3000, 3000);
  const Result fast = simulate(graph, small_chip());
  const Result exact = simulate(graph, small_chip(), {.compile = {.exact = true}});
  EXPECT_THAT(format_summary(fast), testing::HasSubstr("--exact"));
  EXPECT_THAT(format_json(fast), testing::HasSubstr("\"fast_forwarded\": true"));
  EXPECT_FALSE(exact.fast_forwarded);
  EXPECT_EQ(format_json(fast), format_json(simulate(graph, small_chip())));
  EXPECT_EQ(fast.total.hbm_read_bytes, exact.total.hbm_read_bytes);
  const Timeline& timeline = fast.timeline;
  EXPECT_EQ(std::ssize(timeline.busy[Unit::Mxu]),
            ceil_div(fast.total.cycles.count(), timeline.cycles_per_bin.count()));
}

TEST(FastForward, AProbeSeesEveryStepUnlessItOnlyNotesMoments) {
  struct LastStore : SpanObserver {
    void transfer_finished(const Copy& /*copy*/, Cycles now) override { at = now; }
    Cycles at;
  } last;
  const Graph graph = matmul_graph(3000, 3000, 3000);
  EXPECT_FALSE(simulate(graph, small_chip(), {}, {.probes = {.spans = {&last}}}).fast_forwarded);
  const Result fast =
      simulate(graph, small_chip(), {}, {.probes = {.spans = {&last}}, .moments = {&last.at}});
  EXPECT_TRUE(fast.fast_forwarded);
  EXPECT_NEAR(last.at.real(), fast.total.cycles.real(), 1);
}

TEST(FastForward, AStallFreeRunKeepsItsVeryCycles) {
  const ChipConfig chip =
      load_chip("textbook", {"mxu.rows=8", "mxu.cols=8", "vmem.capacity=16KiB"});
  for (const Graph& graph :
       {matmul_graph(1501, 1703, 1907), load_workload("bert-base", {.seq = 200})}) {
    const Result fast = simulate(graph, chip);
    const Result exact = simulate(graph, chip, {.compile = {.exact = true}});
    ASSERT_TRUE(fast.fast_forwarded);
    for (size_t at = 0; at < exact.layers.size(); ++at) {
      EXPECT_EQ(fast.layers[at].cost.breakdown, exact.layers[at].cost.breakdown) << at;
    }
  }
}

TEST(FastForward, EachOfManyBlocksKeepsItsOwnTime) {
  const Graph graph = load_workload("bert-base", {.batch = 8, .dims = {{"depth", 20}}});
  const ChipConfig chip =
      load_chip("tpu-v3", {"mxu.rows=32", "mxu.cols=32", "vmem.capacity=128KiB"});
  const Result fast = simulate(graph, chip);
  const Result exact = simulate(graph, chip, {.compile = {.exact = true}});
  ASSERT_TRUE(fast.fast_forwarded);
  for (size_t at = 0; at < exact.layers.size(); ++at) {
    const double cycles = exact.layers[at].cost.cycles.real();
    EXPECT_NEAR(fast.layers[at].cost.cycles.real(), cycles, 0.03 * cycles + 2000) << at;
  }
}

TEST(Progress, TheDetailedModelsReportFromWithinABlock) {
  for (const char* model : {"mxu.model=wired", "mxu.model=clocked", "hbm.model=command"}) {
    const bool is_wired = std::string_view(model).ends_with("wired");
    const Graph graph = is_wired ? matmul_graph(300, 8, 8) : matmul_graph(60'000, 16, 16);
    const ChipConfig chip = load_chip("tpu-v3", {"mxu.rows=8", "mxu.cols=8", model});
    std::vector<double> heard;
    const Result result =
        simulate(graph, chip, {}, {.progress = [&](double done) { heard.push_back(done); }});
    EXPECT_EQ(result.total.cycles, simulate(graph, chip).total.cycles) << model;
    ASSERT_GT(heard.size(), 20) << model;
    EXPECT_TRUE(std::ranges::is_sorted(heard)) << model;
    EXPECT_GT(heard.back(), 0.3) << model;
  }
}

}  // namespace
}  // namespace tpusim
