// A run's report.html, as a browser shows it.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "sim/report/html/run_page.h"
#include "sim/support/files.h"
#include "tests/sim/report/sample_result.h"
#include "tests/support/browser.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kQueries = R"(
  const all = query => [...document.querySelectorAll(query)];
  const texts = query => all(query).map(node => node.textContent);
  const column = n => texts(`#layers td:nth-child(${n})`);
  const click = label => all('#layers button').find(node => node.textContent === label).click();
  const chart = id => Chart.getChart(document.querySelector(`#${id} canvas`));
  const number = text => Number(text.replaceAll(',', ''));
)";

/// Returns result.json.
json run_into(const TempDir& dir, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"run", "-o", dir.path()});
  const ProgramRun run = run_tpusim(arguments);
  EXPECT_EQ(run.status, 0) << run.err;
  return json::parse(read_file(dir.path("result.json"), size_t{1} << 30));
}

class Report : public testing::Test {
 protected:
  void SetUp() override {
    if (!have_browser()) {
      GTEST_SKIP() << kNoBrowser;
    }
  }

  /// Also checks what must hold of every page.
  json ask(const std::string& script, int width = 1280) {
    const PageVisit visit = visit_page(
        dir.path("report.html"),
        std::string(kQueries) + "return {blank: blankCharts(), last: all('section').at(-1).id," +
            "overflow: document.documentElement.scrollWidth > innerWidth," +
            "nonsense: /NaN|undefined|Infinity/.test(MAIN.textContent)," +
            "answer: await (async () => {" + script + "})()};",
        width);
    EXPECT_THAT(visit.errors, IsEmpty());
    EXPECT_THAT(visit.requests, IsEmpty());
    json page = json::parse(visit.value);
    EXPECT_EQ(page["blank"], json::array());
    EXPECT_EQ(page["last"], "configuration");
    EXPECT_EQ(page["overflow"], false);
    EXPECT_EQ(page["nonsense"], false);
    return page["answer"];
  }

  TempDir dir;
};

TEST(Waterfall, OfAHalfFilledArrayIsAsWorkedOutByHand) {
  EXPECT_EQ(run_into(TempDir(), {"matmul:64x16x32", "-c", "textbook", "--set", "mxu.rows=32",
                                 "--set", "mxu.cols=32"})["waterfall"],
            R"({"useful": 32, "padding": 32, "recomputation": 0, "fill_drain": 94, "vector": 0,
                "on_chip": 0, "memory": 0, "interconnect": 0, "launch": 0, "host": 0})"_json);
}

TEST(Waterfall, AddsUpExactlyWhenEveryCauseTakesAShare) {
  const json result = run_into(TempDir(), {"mobilenet-v2", "--train", "--replicas", "8",
                                           "--checkpoint", "full", "--compiler", "eager"});
  int64_t sum = 0;
  for (const auto& [step, cycles] : result["waterfall"].items()) {
    EXPECT_GT(cycles, 0) << step;
    sum += cycles.get<int64_t>();
  }
  EXPECT_EQ(sum, result["total"]["cycles"]);
}

TEST(ReportFiles, NoneChangesIfOneCannotBeWritten) {
  const TempDir dir;
  dir.write("result.json", "old");
  // 100 KiB has room for the JSON and the CSV, but not for the page.
  const ProgramRun run = run_script("trap '' XFSZ; ulimit -f 100; tpusim run matmul:8x8x8 -o .",
                                    {.folder = dir.path()});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("report.html"));
  EXPECT_EQ(read_text_file(dir.path("result.json")), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 1);
}

TEST_F(Report, ShowsTheFiguresOfResultJson) {
  const json result = run_into(dir, {"resnet50", "--advise"});
  const json page = ask(R"(
    const exact = all('#definitions details:nth-of-type(3) tbody tr').map(row =>
        [row.cells[0].textContent, row.querySelector('span').title]);
    click('#'); click('#');
    return {exact: Object.fromEntries(exact), names: column(2), cycles: column(3).map(number),
            utilization: parseFloat(texts('#headline .value')[2]), charts: all('canvas').length,
            steps: chart('waterfall').data.datasets[0].data, advice: texts('#advice td:first-child'),
            points: chart('roofline').data.datasets.flatMap(set => set.data).filter(p => p.layer).length,
            stacked: chart('causes').data.datasets.flatMap(set => set.data).reduce((a, b) => a + b)};)");
  const json& total = result["total"];
  const json figures = total.flatten();
  EXPECT_EQ(page.at("exact").size(), figures.size());
  for (const auto& [key, text] : page["exact"].items()) {
    std::string pointer = "/" + key;
    std::ranges::replace(pointer, '.', '/');
    EXPECT_EQ(key == "bound" ? text : json::parse(text.get<std::string>()), figures.at(pointer));
  }
  for (size_t i = 0; i < 10; ++i) {
    EXPECT_EQ(page["names"].at(i), result["layers"][i]["name"]);
    EXPECT_EQ(page["cycles"].at(i), result["layers"][i]["cycles"]);
  }
  EXPECT_NEAR(page["utilization"], 100 * total["mxu_utilization"].get<double>(), 0.05);
  EXPECT_NEAR(page["steps"].back()[1].get<double>() / total["flops_per_second"].get<double>(), 1,
              1e-5);
  EXPECT_EQ(page["stacked"], total["cycles"]);
  EXPECT_EQ(page["points"], 54);  // 53 convolutions and the classifier.
  EXPECT_EQ(page["charts"], 12);
  EXPECT_EQ(page["advice"].at(0), result["advice"][0]["change"]);
}

TEST_F(Report, GivesEachCauseTheFigureOfTheTerminalAndTheJson) {
  const ProgramRun run =
      run_tpusim({"run", "gpt2", "-c", "v5e-4", "--train", "--batch", "4", "--mesh", "fsdp=2,tp=2",
                  "--examples", "8000", "-o", dir.path()});
  const json result = json::parse(read_file(dir.path("result.json"), size_t{1} << 30));
  const json page = ask(R"(
    const defined = fold => Object.fromEntries(all(`#definitions details:nth-of-type(${fold}) tbody tr`)
        .map(row => [row.cells[0].textContent, Number(row.querySelector('span').title)]));
    const falls = chart('waterfall').data;
    const bars = Object.fromEntries(falls.labels.map((label, i) => [label, falls.datasets[0].data[i]]));
    const stacks = Object.fromEntries(chart('causes').data.datasets.map(set =>
        [set.label, set.data.reduce((a, b) => a + b)]));
    return {waterfall: defined(1), cost: defined(3), bars, stacks, limit: texts('#limit')[0],
            stalls: texts('#stalls .note')[0], links: texts('#collectives .note')[0],
            kinds: texts('#collectives td:first-child'), cards: texts('#headline .card')};)");
  const json& total = result["total"];
  const auto percent = [&](const json& cycles) {
    return fmt::format("{:.1f}%", 100 * cycles.get<double>() / total["cycles"].get<double>());
  };
  for (const auto& [cause, label] : {std::pair{"fill_drain", "Fill and drain"},
                                     {"vector", "Vector work"},
                                     {"on_chip", "On-chip memory"},
                                     {"memory", "Memory stalls"},
                                     {"interconnect", "Interconnect"},
                                     {"launch", "Launch"}}) {
    SCOPED_TRACE(cause);
    const json& cycles = total["breakdown"][cause];
    EXPECT_GT(cycles, 0);
    EXPECT_EQ(result["waterfall"][cause], cycles);
    EXPECT_EQ(page["waterfall"][cause], cycles);
    EXPECT_EQ(page["cost"][std::string("breakdown.") + cause], cycles);
    EXPECT_EQ(page["stacks"][label], cycles);
    const double bar = page["bars"][label][1].get<double>() - page["bars"][label][0].get<double>();
    EXPECT_NEAR(bar / result["peak_flops_per_second"].get<double>(),
                cycles.get<double>() / total["cycles"].get<double>(), 1e-9);
    const std::string shown = percent(cycles) == "0.0%" ? "<0.1%" : percent(cycles);
    EXPECT_THAT(run.out, testing::ContainsRegex(fmt::format("\n  {} +{} ", cause, shown)));
  }
  const std::string stalls = "Memory stalls take " + percent(total["breakdown"]["memory"]);
  for (const std::string& text :
       {run.out, page["limit"].get<std::string>(), page["stalls"].get<std::string>()}) {
    EXPECT_THAT(text, HasSubstr(stalls));
  }
  EXPECT_THAT(page["links"].get<std::string>(),
              HasSubstr(percent(total["breakdown"]["interconnect"])));
  ASSERT_EQ(page["kinds"].size(), result["collectives"].size());
  EXPECT_EQ(page["kinds"][0], result["collectives"][0]["kind"]);
  EXPECT_THAT(page["cards"].dump(),
              testing::AllOf(HasSubstr("All 4 devices"), HasSubstr("Time to finish"),
                             HasSubstr("Throughput of one device")));
}

TEST_F(Report, TheRooflinesTicksAreRoundSoThatNoneOverprints) {
  for (const char* workload : {"matmul:1560x1560x1560", "resnet50"}) {
    run_into(dir, {workload});
    EXPECT_EQ(ask(R"(return chart('roofline').scales.x.ticks.map(tick => tick.value)
        .filter(value => !/^[125]0*$/.test(String(value).replace(/^0\.0*/, '')));)"),
              json::array());
  }
}

TEST_F(Report, OfATrainingStepFitsAPhoneAndShowsPhasesScheduleAndWarnings) {
  run_into(dir, {"efficientnet-b4", "--train", "--replicas", "8", "--examples", "800", "--set",
                 "vector.scatter_cycles=7", "--batch", "4"});
  EXPECT_EQ(ask(R"(return [texts('#phases td:first-child'), texts('#schedule .value')[2],
                           all('.warning').length, chart('timeline').data.datasets.length];)",
                360),
            R"([["forward", "backward", "update", "exchange"], "25", 1, 4])"_json);
}

constexpr const char* kPixels = R"(
  const pixels = node => {
    const copy = el('canvas', {width: node.naturalWidth ?? node.width, height: node.naturalHeight ?? node.height});
    copy.getContext('2d').drawImage(node, 0, 0);
    return copy.getContext('2d').getImageData(0, 0, copy.width, copy.height).data;
  };
)";

TEST_F(Report, AGroupListsItsLayersWithTheirTotal) {
  const json result = run_into(dir, {"llama3-8b", "--dim", "depth=4"});
  int64_t in_mlps = 0;
  for (const json& layer : result["layers"]) {
    in_mlps += layer["name"].get<std::string>().find("/mlp/") != std::string::npos
                   ? layer["cycles"].get<int64_t>()
                   : 0;
  }
  EXPECT_EQ(result["groups"][0]["name"], "layer/mlp");
  EXPECT_EQ(result["groups"][0]["cycles"], in_mlps);
  EXPECT_EQ(ask(R"(
    all('#groups tbody tr')[0].click();
    return [texts('#groups td')[0], number(texts('#layers tfoot th')[2]), texts('#layers [role=status]')[0]];)"),
            json::array({"layer/mlp", in_mlps, "1 to 10 of 12, filtered by \"layer/mlp\""}));
}

TEST_F(Report, ChoosingARowMarksItOnTheRooflineAndTheTimeline) {
  run_into(dir, {"resnet50", "--batch", "32"});
  EXPECT_EQ(ask(std::string(kPixels) + R"(
    const look = () => ['roofline', 'timeline'].map(id => chart(id).toBase64Image());
    const before = look();
    click('#'); click('#');
    all('#layers tbody tr')[4].click();
    const {canvas, scales: {x}, chartArea: {top}} = chart('timeline');
    const at = Math.round(x.getPixelForValue(LAYERS[4].start + LAYERS[4].seconds / 2));
    const first = 4 * (Math.round(top + 2) * canvas.width + at);
    return [...look().map((now, i) => now !== before[i]), [...pixels(canvas).slice(first, first + 3)],
            texts('#array h3')[0] === LAYERS[4].name, all('#layers [aria-selected=true]').length];)"),
            "[true, true, [213, 94, 0], true, 1]"_json);
}

// K = 192 fills the 128 rows once and then half of them, and N = 32 a quarter of the columns.
TEST_F(Report, TheHeatMapShowsWhichPesWorkOnPadding) {
  run_into(dir, {"matmul:64x32x192", "-c", "textbook"});
  EXPECT_EQ(ask(std::string(kPixels) + R"(
    const [image] = all('#array img');
    await image.decode();
    const use = (row, col) => Math.round(100 * (238 - pixels(image)[4 * (128 * row + col)]) / 238);
    return [use(0, 0), use(63, 31), use(64, 31), use(0, 32)];)"),
            "[100, 100, 50, 0]"_json);
}

TEST_F(Report, SaysWhatRanInTheChipsOwnWords) {
  run_into(dir,
           {"gpt2", "-c", "tpu-v4", "--phase", "decode", "--seq", "1k", "--precision", "fp32"});
  EXPECT_THAT(ask("return texts('#what-ran')[0];").get<std::string>(),
              HasSubstr("decode, float32, batch 1, context 1,024, eager attention; 2 cores with 4 "
                        "MXUs of 128x128 each, compiler xla"));
  run_into(dir, {"mlp", "-c", "edge-npu", "--precision", "int8"});
  EXPECT_EQ(ask("return [/HBM|FLOP/.test(texts('#limit, #headline, #layers, #memory, #energy')), "
                "/OP.s/.test(texts('#headline'))];"),
            "[false, true]"_json);
}

TEST_F(Report, OnAPhoneHiddenColumnsHaveACueAndChartsSaveAsImages) {
  run_into(dir, {"mlp"});
  EXPECT_EQ(ask(R"(
    await new Promise(done => setTimeout(done, 200));
    const [link] = all('#roofline .save');
    link.onclick();
    return [all('#layers .cue')[0].hidden, link.href.slice(0, 15), link.download];)",
                390),
            R"([false, "data:image/png;", "mlp-on-tpu-v3-Roofline.png"])"_json);
}

TEST_F(Report, OfOneLayerOnIdealMemoryDrawsEveryChart) {
  run_into(dir, {"matmul:100x200x300", "-c", "textbook"});
  EXPECT_EQ(ask("return [all('canvas').length, column(7)];"), R"([11, ["6,000,000"]])"_json);
}

TEST_F(Report, TenThousandLayersAreUnder10MbAndSortFilterAndPage) {
  std::string topology = "Layer,M,N,K,\n";
  for (int i = 1; i <= 10'000; ++i) {
    topology += "encoder/block" + std::to_string(i) + "/projection," +
                std::to_string(i == 777 ? 99 : 8 + i % 4) + ",16,16,\n";
  }
  run_into(dir, {dir.write("net.csv", topology)});
  EXPECT_LT(std::filesystem::file_size(dir.path("report.html")), 10'000'000);
  EXPECT_EQ(
      ask(R"(
    const seen = [all('*').length < 5000];
    click('MACs'); seen.push(column(1)[0], column(7)[0]);
    click('MACs'); seen.push(column(7)[0]);
    click('Layer'); click('Next'); seen.push(column(2)[0]);
    const filter = all('#layers input')[0];
    filter.value = 'BLOCK9999/'; filter.dispatchEvent(new Event('input')); seen.push(column(1));
    chart('causes').options.onClick(null, [{index: 0}]);
    await new Promise(done => setTimeout(done));
    return [...seen, chart('causes').data.labels.slice(0, 2)];)"),
      R"([true, "777", "25,344", "2,048", "encoder/block11/projection", ["9,999"], [1, 2]])"_json);
}

TEST_F(Report, CountsAbove2To53KeepEveryDigitAndSortByTheLast) {
  Result result = sample_result();
  result.chip.insert(result.chip.end(), {{"mxu.count", int64_t{1}}, {"mxu.cols", int64_t{128}}});
  result.layers[1].cost.macs = int64_t{1} << 53;
  result.total.energy[Component{}] = result.total.energy_joules;
  result.memory.by_category[MemoryCategory::Weights] = result.memory.peak_bytes;
  result.layers[0].memory_bytes = result.memory.peak_bytes;
  dir.write("report.html", format_run_page(result));
  EXPECT_EQ(ask("click('MACs'); click('MACs'); return column(7);"),
            R"(["9,007,199,254,740,992", "9,007,199,254,740,993"])"_json);
}

TEST_F(Report, HostileNamesStayTextInThePageTheCsvAndTheTerminal) {
  const std::string trace = dir.write("net.yaml", R"(
name: "</title><img src=x>"
inputs: {x: [8, 64]}
layers:
  - dense: {features: 64, name: "</script><img src=x>"}
  - dense: {features: 64, name: "=1+1"}
  - dense: {features: 64, name: "a,\"b\" <!--<script> &lt; {data}"}
  - dense: {features: 4096, name: "\e[2J"}
)");
  const ProgramRun run = run_tpusim({"run", trace, "-o", dir.path()});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, AllOf(HasSubstr("\\x1b[2J"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(read_text_file(dir.path("layers.csv")),
              AllOf(HasSubstr("\n'=1+1,"), HasSubstr("\n\"a,\"\"b\"\" <"), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(ask("click('#'); click('#'); return [all('img:not(.pe-map)').length, document.title, "
                "...column(2)];"),
            json::array({0, "</title><img src=x> on tpu-v3", "</script><img src=x>", "=1+1",
                         "a,\"b\" <!--<script> &lt; {data}", "\\x1b[2J"}));
}

TEST_F(Report, ItsPolicyRefusesToLoadAnything) {
  run_into(dir, {"matmul:8x8x8"});
  const PageVisit visit = visit_page(dir.path("report.html"), R"(
    await new Promise(done => add(MAIN, 'img', {src: 'beside.png', onerror: done}));)");
  EXPECT_THAT(visit.errors, testing::Contains(HasSubstr("Content Security Policy")));
}

}  // namespace
}  // namespace tpusim
