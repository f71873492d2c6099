// The links that save a page's charts as PNG and SVG.
#include <gmock/gmock.h>

#include <string>

#include "tests/support/browser.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::IsEmpty;

/// `differing()` has the browser draw a picture's SVG and its PNG, and counts the pixels of either
/// that have no like pixel close by in the other. The PNG is a copy of the canvas.
constexpr const char* kSaveHelpers = R"js(
  const pictures = [...document.querySelectorAll('.save-links')].map(links => [...links.children]);
  const url = link => { link.onclick(); return link.href; };
  const parse = link => new DOMParser().parseFromString(
      decodeURIComponent(url(link).replace(/^.*?,/, '')), 'image/svg+xml');
  const words = link => [...parse(link).querySelectorAll('text')].map(text => text.textContent);
  async function pixels(link) {
    const image = Object.assign(new Image(), {src: url(link)});
    await image.decode();
    const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
    context.drawImage(image, 0, 0);
    return context.getImageData(0, 0, image.width, image.height);
  }
  async function differing(links) {
    const [png, svg] = [await pixels(links[0]), await pixels(links[1])];
    const near = [0, -1, 1].flatMap(row => [0, -1, 1].map(col => 4 * (row * png.width + col)));
    const alone = (a, b, at) => !near.some(step =>
        [0, 1, 2].every(i => Math.abs(a.data[at + i] - b.data[at + step + i]) < 100));
    let count = 0;
    for (let at = 0; at < png.data.length; at += 4) {
      count += alone(png, svg, at) || alone(svg, png, at);
    }
    return count;
  }
  const unlike = [];
  for (const links of pictures) {
    const count = await differing(links);
    if (count > 20 || parse(links[1]).querySelector('image, foreignObject, script, parsererror')) {
      unlike.push(`${links[1].download}: ${count}`);
    }
  }
)js";

class SavedChart : public testing::Test {
 protected:
  void SetUp() override {
    if (!have_browser()) {
      GTEST_SKIP() << kNoBrowser;
    }
  }

  /// Runs the command, and then the script on the page that it writes.
  std::string visit(const std::string& command, const std::string& script, int width = 1280) {
    const ProgramRun run = run_script("tpusim " + command + " -o out", {.folder = folder_.path()});
    EXPECT_EQ(run.status, 0) << run.err;
    const PageVisit page =
        visit_page(folder_.path("out/report.html"), kSaveHelpers + script, width);
    EXPECT_THAT(page.errors, IsEmpty());
    EXPECT_THAT(page.requests, IsEmpty());
    return page.value;
  }

  TempDir folder_;
};

TEST_F(SavedChart, EverySvgOfARunLooksLikeItsCanvasAndNamesTheWorkload) {
  EXPECT_EQ(visit("run mlp --batch 512", R"js(
    const [png, svg] = document.querySelectorAll('#roofline .save');
    return [unlike, pictures.length === document.querySelectorAll('canvas').length,
            png.download, svg.download, words(svg)[0], words(svg).includes('Roof')];)js"),
            R"([[],true,"mlp-on-tpu-v3-Roofline.png","mlp-on-tpu-v3-Roofline.svg",)"
            R"("mlp on tpu-v3: Roofline",true])");
}

TEST_F(SavedChart, ASweepsPicturesNameTheirWorkloadAsText) {
  folder_.write("s.yaml", R"(
workloads: [mlp, {workload: mlp, name: "../<script>&\e\uffff\u00e9"}]
axes: {batch: [1, 8], mxu.count: [1, 2]}
limits: {mxu.count: 1}
)");
  EXPECT_EQ(visit("sweep s.yaml", R"js(
    Object.assign(document.querySelector('select'), {selectedIndex: 1}).onchange();
    const [, lines, , heatMap] = document.querySelectorAll('.save');
    const cells = [...document.querySelectorAll('.heat td')].map(cell => cell.textContent);
    return [unlike, heatMap.download, words(lines)[0],
            cells.filter(cell => words(heatMap).includes(cell)).length];)js"),
            "[[],\"script-x1b-\u00e9-time-over-batch-and-mxu-count.svg\","
            "\"../<script>&\\\\x1b\ufffd\u00e9: time over batch\",4]");
}

TEST_F(SavedChart, OnAPhoneTheLinksLieBelowTheCanvas) {
  EXPECT_EQ(visit("run mlp", R"js(
    const box = node => node.getBoundingClientRect();
    return [unlike, [...new Set(pictures.flat().map(link =>
        box(link).top >= box(link.closest('.chart').querySelector('canvas')).bottom))]];)js",
                  390),
            "[[],[true]]");
}

}  // namespace
}  // namespace tpusim
