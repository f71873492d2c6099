// The commands in the manual work as they are written.
#include <gmock/gmock.h>

#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

/// The text of each ```sh block.
std::vector<std::string> shell_blocks(const std::string& page) {
  std::vector<std::string> blocks;
  bool inside = false;
  for (const std::string_view line : split(page, '\n')) {
    if (line.starts_with("```")) {
      inside = line == "```sh";
      blocks.resize(blocks.size() + (inside ? 1 : 0));
    } else if (inside) {
      blocks.back().append(line).append("\n");
    }
  }
  return blocks;
}

class Manual : public testing::TestWithParam<const char*> {};

/// A page's blocks share a folder, so that one may read what an earlier one wrote.
TEST_P(Manual, EveryCommandSucceeds) {
  const std::string page = read_text_file(std::string(TPUSIM_SOURCE_DIR "/") + GetParam());
  const std::vector<std::string> blocks = shell_blocks(page);
  ASSERT_FALSE(blocks.empty());
  const TempDir folder;
  for (const std::string& block : blocks) {
    const ProgramRun run = run_script(block, {.folder = folder.path()});
    EXPECT_EQ(run.status, 0) << block << run.err;
  }
}

INSTANTIATE_TEST_SUITE_P(Pages, Manual,
                         testing::Values("docs/accuracy.md", "docs/advice.md",
                                         "docs/efficientnet.md", "docs/planning.md",
                                         "docs/reports.md", "docs/sweeps.md", "docs/validate.md"));

}  // namespace
}  // namespace tpusim
