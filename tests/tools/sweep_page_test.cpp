#include <gmock/gmock.h>

#include "sim/support/files.h"
#include "tests/support/browser.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::IsEmpty;

/// `csv` is results.csv as an object a row; only `error`, which follows the figures, may hold a
/// comma.
constexpr const char* kSweepHelpers = R"js(
  const [header, ...lines] = CSV.trim().split('\n').map(line => line.split(','));
  const csv = lines.map(cells => Object.fromEntries(header.map((key, i) => [key, cells[i]])));
  const all = query => [...document.querySelectorAll(query)];
  const texts = query => all(query).map(node => node.textContent);
  const charts = query => all(query + ' canvas').map(canvas => Chart.getChart(canvas));
  const choose = (name, text) => {
    const [select] = document.getElementsByName(name);
    select.value = text;
    select.dispatchEvent(new Event('change'));
  };
  const same = (a, b) => a.length > 0 && String(a) === String(b) || [a, b];
)js";

constexpr const char* kThreeAxes = R"(
workloads: [mlp, matmul:64x96x200]
axes:
  mxu.dataflow: [ws, os]
  hbm.bandwidth: [1 TB/s, 90 GB/s, 200 GB/s]
  array: [{mxu.rows: 32, mxu.count: 4}, {mxu.rows: 32, mxu.count: 1}, {mxu.rows: 128, mxu.count: 1}]
)";

class SweepPage : public testing::Test {
 protected:
  void SetUp() override {
    if (!have_browser()) {
      GTEST_SKIP() << kNoBrowser;
    }
  }

  /// Runs the sweep, and then the script on its page.
  std::string visit(const std::string& sweep, const std::string& script, int width = 1280) {
    folder_.write("s.yaml", sweep);
    const ProgramRun run = run_tpusim({"sweep", "s.yaml", "-o", "."}, {.folder = folder_.path()});
    EXPECT_EQ(run.status, 0) << run.err;
    const std::string csv = read_text_file(folder_.path() + "/results.csv");
    const PageVisit page =
        visit_page(folder_.path() + "/report.html",
                   "const CSV = String.raw`" + csv + "`;" + kSweepHelpers + script, width);
    EXPECT_THAT(page.errors, IsEmpty());
    EXPECT_THAT(page.requests, IsEmpty());
    return page.value;
  }

  TempDir folder_;
};

TEST_F(SweepPage, SaysWhatIsFixedFiltersByNumberAndJoinsOnlyOrderedSteps) {
  EXPECT_EQ(visit(R"(
workloads: [mlp]
set: {mxu.count: 4}
options: {batch: 8}
axes:
  hbm.bandwidth: {from: 300 GB/s, to: 1900 GB/s, step: 100 GB/s}
  mxu.dataflow: [ws, os]
)",
                  R"js(
    const joined = () => charts('#axes')[0].data.datasets[0].showLine;
    const seen = [texts('#fixed')[0], joined()];
    choose('Figure', 'peak_bytes');
    seen.push(charts('#axes')[0].scales.y.ticks.every(tick => tick.value % 2 ** 20 === 0));
    choose('Across', 'mxu.dataflow');
    document.querySelector('#points > div').filterBy('900 GB');
    return [...seen, joined(), all('#points tbody tr').length];)js"),
            R"(["Held fixed: chip = tpu-v3; mxu.count = 4; batch = 8; )"
            R"(compiler = best, unless a point names another",true,true,false,2])");
}

TEST_F(SweepPage, ChartsDrawAndFitANarrowWindow) {
  EXPECT_EQ(visit(kThreeAxes, R"js(
    const first = blankCharts();
    choose('Figure', 'cycles');
    choose('Workload', 'all workloads (geometric means)');
    return [charts('main').length, first, blankCharts(),
            document.documentElement.scrollWidth <= innerWidth];)js",
                  380),
            "[5,[],[],true]");
}

TEST_F(SweepPage, LinesHeatMapAndFrontEqualTheCsv) {
  EXPECT_EQ(visit(kThreeAxes, R"js(
    choose('Workload', 'matmul:64x96x200');
    choose('Figure', 'mxu_utilization');
    choose('Across', 'mxu.rows, mxu.count');
    choose('mxu.dataflow', 'os');
    const ran = csv.filter(row => row.workload === 'matmul:64x96x200');
    const slice = ran.filter(row => row['mxu.dataflow'] === 'os').map(row => +row.mxu_utilization);
    const points = ran.map(row => [+row.seconds, +row.area_mm2]);
    const front = points.filter(([t, e]) => !points.some(([u, f]) => u <= t && f <= e && (u < t || f < e)));
    const {labels, datasets} = charts('#axes')[0].data;
    return [labels, same(datasets.flatMap(line => line.data), slice),
            same(texts('.heat td'), slice.map(share => (100 * share).toFixed(1) + '%')),
            same(charts('#fronts')[0].data.datasets[0].data.map(({x, y}) => [y, x]),
                 [...new Set(front.sort((a, b) => a[0] - b[0]).map(String))]),
            texts('#best td')[5] === format.duration(Math.min(...points.map(([t]) => t)))];)js"),
            R"([["32, 4","32, 1","128, 1"],true,true,true,true])");
}

TEST_F(SweepPage, TheTableSortsFiguresAndQuantitiesBySize) {
  EXPECT_EQ(visit(kThreeAxes, R"js(
    const sorted = label => {
      const column = texts('#points th').indexOf(label);
      all('#points th button')[column].click();
      return texts(`#points td:nth-child(${column + 1})`);
    };
    return [[...new Set(sorted('hbm.bandwidth'))],
            same(sorted('cycles').map(text => text.replaceAll(',', '')),
                 csv.map(row => +row.cycles).sort((a, b) => b - a).slice(0, 25))];)js"),
            R"([["1 TB/s","200 GB/s","90 GB/s"],true])");
}

TEST_F(SweepPage, ErrorsAreRowsAndNamesStayText) {
  EXPECT_EQ(visit(R"(
description: "<!--<script>"
workloads: [{workload: mlp, name: "</script><img src=x>\e[2J"}]
axes: {vmem.capacity: [1 KiB, 16 MiB], batch: [1, 2]}
)",
                  R"js(
    return [all('img').length, texts('p')[0], texts('#points td')[0], all('.heat .failed').length,
            texts('#points td:last-child').map(Boolean), blankCharts()];)js"),
            R"([0,"<!--<script>","</script><img src=x>\\x1b[2J",2,[true,true,false,false],[]])");
}

TEST_F(SweepPage, NeedsNeitherAnAxisNorAPointThatRan) {
  const std::string script = "return [charts('main').length, all('#points tbody tr').length];";
  EXPECT_EQ(visit("workloads: [mlp]\n", script), "[0,1]");
  EXPECT_EQ(visit("workloads: [mlp]\naxes: {batch: [1, 2]}\n", script), "[3,2]");
  EXPECT_EQ(visit("workloads: [mlp]\naxes: {vmem.capacity: [1 KiB, 2 KiB]}\n", script), "[0,2]");
}

TEST_F(SweepPage, AfterBackTheControlsAgreeWithWhatIsShown) {
  visit(kThreeAxes, "");
  const PageVisit page = revisit_page(folder_.path("report.html"), R"js(
    document.querySelector('input').focus();
    document.execCommand('insertText', false, 'matmul');
    const [select] = document.getElementsByName('Workload');
    select.selectedIndex = 1;
    select.dispatchEvent(new Event('change'));)js",
                                      R"js(
    const first = query => document.querySelector(query);
    return [first('select').value, first('.save').download.split('-')[0], first('input').value,
            first('#points [role=status]').textContent];)js");
  EXPECT_THAT(page.errors, IsEmpty());
  EXPECT_EQ(page.value, R"(["mlp","mlp","","1 to 25 of 36"])");
}

TEST_F(SweepPage, ShowsOneEnergyWhichIsPowerTimesTime) {
  EXPECT_EQ(visit("workloads: [mlp]\naxes: {mxu.count: [1, 2, 8]}\n", R"js(
    const column = (id, label) => texts(`${id} td:nth-child(${texts(`${id} th`).indexOf(label) + 1})`);
    const joules = csv.map(row => row.watts * row.seconds);
    choose('Figure', 'energy');
    return [same(column('#points', 'energy'), joules.map(format.energy)),
            column('#best', 'energy')[2] === format.energy(Math.min(...joules)),
            csv.every((row, i) => Math.abs(row.total_energy_joules / joules[i] - 1) < 1e-9),
            texts('th, option').filter(text => text.includes('joules'))];)js"),
            "[true,true,true,[]]");
}

// The workload's weights alone exceed 1 MiB, so the designs with that much HBM do not fit.
TEST_F(SweepPage, MarksDesignsThatBreakALimitOrDoNotFitAndKeepsThemOffTheFront) {
  EXPECT_EQ(visit(R"(
workloads: ["matmul:1024x1024x1024"]
axes:
  mxu.count: [1, 2, 4]
  memory: [{hbm.capacity: 1 MiB, hbm.bandwidth: 2 TB/s}, {hbm.capacity: 1 GiB, hbm.bandwidth: 1 TB/s}]
limits: {mxu.count: 2, seconds: 1 s}
)",
                  R"js(
    const marked = (id, label) => charts(id)[0].data.datasets.find(set => set.label === label).data
        .map(point => point.score.design).sort().join('');
    const faults = id => [marked(id, 'breaks a limit'), marked(id, 'does not fit in memory')];
    return [marked('#fronts', 'front'), faults('#fronts'), faults('#axes'),
            texts('.heat td').map(text => text.replace(/.*s/, '').replace('\u2020', '+')).join(),
            texts('#points td:last-child').join()];)js"),
            R"(["13",["45","024"],["45","024"],"*,*,+*,,,+",)"
            R"("none,none,none,none,mxu.count at most 2,mxu.count at most 2"])");
}

TEST_F(SweepPage, AHeatMapSaysWhenItHidesColumns) {
  const std::string sweep =
      "workloads: [mlp]\naxes: {batch: {from: 1, to: 9, step: 1}, mxu.count: [1, 2]}\n";
  const std::string script = R"js(
    await new Promise(done => setTimeout(done, 200));
    return all('#axes .cue')[0].checkVisibility();)js";
  EXPECT_EQ(visit(sweep, script, 390), "true");
  EXPECT_EQ(visit(sweep, script, 1280), "false");
}

TEST(SweepPageFile, IsTheSameFromShardsAndComesBackIfDeleted) {
  TempDir folder;
  folder.write("s.yaml", kThreeAxes);
  const ProgramRun run = run_script(R"sh(tpusim sweep s.yaml -o one
    tpusim sweep s.yaml -o two --shard 1/2
    test ! -e two/report.html
    tpusim sweep s.yaml -o two --shard 2/2
    cmp one/report.html two/report.html
    rm two/report.html
    tpusim sweep s.yaml -o two
    cmp one/report.html two/report.html)sh",
                                    {.folder = folder.path()});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
}

}  // namespace
}  // namespace tpusim
