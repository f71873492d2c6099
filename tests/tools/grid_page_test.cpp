#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/browser.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kGridHelpers = R"js(
  const all = query => [...document.querySelectorAll(query)];
  const node = id => document.getElementById(id);
  const press = key => document.dispatchEvent(new KeyboardEvent('keydown', {key}));
  const eachCycle = read => Array.from({length: +node('slider').max + 1}, () => {
    const seen = read();
    node('next').click();
    return seen;
  });
)js";

/// What the script finds on the page of 4x4 arrays, which `commands` end by writing.
std::string visit(const TempDir& folder, const std::string& commands, const std::string& script) {
  const ProgramRun run = run_script(
      "matmul() { tpusim matmul -c textbook --set mxu.rows=4 --set mxu.cols=4 --page p.html "
      "\"$@\"; }\n" +
          commands,
      {.folder = folder.path()});
  EXPECT_EQ(run.status, 0) << run.err;
  const PageVisit page = visit_page(folder.path() + "/p.html", kGridHelpers + script, 380);
  EXPECT_THAT(page.errors, IsEmpty());
  EXPECT_THAT(page.requests, IsEmpty());
  return page.value;
}

class GridPageInBrowser : public testing::Test {
 protected:
  void SetUp() override {
    if (!have_browser()) {
      GTEST_SKIP() << kNoBrowser;
    }
  }

  TempDir folder_;
};

TEST_F(GridPageInBrowser, OnlyAGridThatHidesColumnsHasACue) {
  // On a phone, 8 columns of PEs and A's 10 columns are too wide. B and C have 3.
  EXPECT_EQ(visit(folder_, "matmul --random 2x3x10 --set mxu.cols=8", R"js(
    await new Promise(done => setTimeout(done, 200));
    return all('figure').map(figure => figure.querySelector('.cue').checkVisibility());)js"),
            "[true,true,false,false]");
}

TEST_F(GridPageInBrowser, AfterBackTheSliderIsAtTheCycleThatIsShown) {
  visit(folder_, "matmul --random 4x4x4", "");
  EXPECT_EQ(revisit_page(folder_.path("p.html"), "document.getElementById('last').click();", R"js(
    return [document.getElementById('slider').value,
            document.getElementById('position').textContent.split(' ')[1]];)js")
                .value,
            R"(["0","0"])");
}

TEST_F(GridPageInBrowser, CFillsInFoldByFoldUntilItIsATimesB) {
  // K = 10 takes three folds of 4. Each element is empty, then has each partial sum in turn.
  const std::string script = R"js(
    const matrix = id => all(`#${id} .matrix span`).map(cell => cell.title);
    const [a, b] = ['A', 'B'].map(id => matrix(id).map(Number));
    const seen = eachCycle(() => matrix('C'));
    return seen[0].every((_, at) => {
      const upTo = end => a.slice(10 * Math.floor(at / 3)).slice(0, end)
          .reduce((sum, value, k) => sum + value * b[3 * k + at % 3], 0);
      return String([...new Set(seen.map(c => c[at]))]) === String(['', ...ENDS.map(upTo)]);
    }) && seen[0].length;)js";
  for (const auto& [dataflow, ends] :
       {std::pair{"ws", "[4, 8, 10]"}, {"is", "[4, 8, 10]"}, {"os", "[10]"}}) {
    EXPECT_EQ(
        visit(folder_,
              std::string("matmul --random 5x3x10 --precision int8 --set mxu.dataflow=") + dataflow,
              std::string("const ENDS = ") + ends + ";" + script),
        "15")
        << dataflow;
  }
}

TEST_F(GridPageInBrowser, TheSumsThatLeaveAreTheProduct) {
  const std::string random = " --random 6x7x4 --precision int8 ";
  const ProgramRun product = run_script("tpusim matmul" + random +
                                        "-o c.npy > /dev/null; tail -c 168 c.npy | od -An -v -td4 "
                                        "-w4 | sort -n | tr -d ' ' | paste -sd,");
  ASSERT_EQ(product.status, 0) << product.err;
  const std::string script = R"js(
    const sums = eachCycle(() => all('.leaving.south').map(sum => +sum.textContent)).flat();
    return sums.filter(Boolean).sort((a, b) => a - b);)js";
  for (const char* settings : {"ws --set mxu.count=2 --vcd w.vcd; test -s w.vcd",
                               "os --set mxu.rate.int8=2", "is --set mxu.model=wired"}) {
    EXPECT_EQ(visit(folder_, "matmul" + random + "--set mxu.dataflow=" + settings, script),
              "[" + product.out.substr(0, product.out.size() - 1) + "]")
        << settings;
  }
}

TEST_F(GridPageInBrowser, TheWavefrontCrossesTheDiagonals) {
  // PE (r, c) works in cycles r + c to r + c + 3, so the last MAC is in the tenth.
  EXPECT_EQ(visit(folder_, "matmul --random 4x4x4 --set mxu.dataflow=os", R"js(
    const sentence = node('sentence').textContent.replace(/\d+,/, 'N,');
    return [sentence, eachCycle(() => all('.pe.wavefront').length).filter(Boolean)];)js"),
            R"(["In cycle N, 1 PE starts a new sum and 1 PE multiplies and adds.",)"
            "[1,3,6,10,12,12,10,6,3,1]]");
}

TEST_F(GridPageInBrowser, EachPeShowsArithmeticThatHolds) {
  for (const std::string dataflow : {"ws", "os"}) {
    EXPECT_EQ(visit(folder_,
                    "matmul --random 4x4x4 --precision int8 --set mxu.dataflow=" + dataflow, R"js(
      all('.pe')[9].click();
      return eachCycle(() => /: (\S+) \+ (\S+) × (\S+) → (\S+)/.exec(node('chosen').textContent))
          .filter(Boolean).map(([, sum, a, b, next]) => a * b !== 0 && +sum + a * b === +next);)js"),
              "[true,true,true,true]")
        << dataflow;
  }
}

TEST_F(GridPageInBrowser, KeysSliderAndPlayStepThroughInfinitiesToo) {
  EXPECT_EQ(visit(folder_, "matmul --random 4x4x4 --scale 1e30", R"js(
    const places = ['ArrowLeft', 'ArrowRight', 'ArrowRight', 'ArrowLeft', 'Home'].map(key => {
      press(key);
      return +node('slider').value;
    });
    node('slider').value = node('slider').max - 1;
    node('slider').dispatchEvent(new Event('input'));
    node('play').click();
    while (node('play').textContent === 'Pause') {
      await new Promise(wake => setTimeout(wake, 50));
    }
    return [places, node('slider').value === node('slider').max,
            /inf|NaN/.test(node('arrays').textContent),
            document.documentElement.scrollWidth <= innerWidth];)js"),
            "[[0,1,2,1,0],true,true,true]");
}

TEST(GridPageLimits, ALargeArrayOrALongRunIsRefusedAndNothingIsWritten) {
  const TempDir folder;
  const auto refusal = [&](const std::string& more) {
    const ProgramRun run =
        run_script("tpusim matmul -c textbook --page p.html " + more, {.folder = folder.path()});
    EXPECT_EQ(run.status, 2);
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
    return run.err;
  };
  EXPECT_THAT(refusal("--random 4x4x4 --set mxu.rows=16 --set mxu.cols=17"),
              HasSubstr("at most 256; shrink them"));
  EXPECT_THAT(refusal("--random 64x64x64 --set mxu.rows=4 --set mxu.cols=4 --vcd w.vcd -o c.npy"),
              HasSubstr("more than 512 cycles"));
  EXPECT_THAT(refusal("--random 4x4x4 --vcd p.html"), HasSubstr("named twice"));
}

}  // namespace
}  // namespace tpusim
