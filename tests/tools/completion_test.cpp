// What the program says about itself is true: tab completion, and the examples in the help.
#include <gmock/gmock.h>

#include "sim/support/text.h"
#include "tests/support/program.h"

namespace tpusim {
namespace {

/// What bash offers for the last of `words`, one a line.
std::string offers(const std::string& words) {
  const ProgramRun run = run_script("source <(tpusim completion)\nCOMP_WORDS=(tpusim " + words +
                                    ")\nCOMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
                                    "_tpusim || true\necho \"${COMPREPLY[@]}\"");
  EXPECT_EQ(run.err, "");
  return std::string(trim(run.out));
}

TEST(Completion, OffersWhatMayStandInEachPlace) {
  EXPECT_EQ(offers("s"), "serving sweep scalesim show");
  EXPECT_EQ(offers("help va"), "validate");
  EXPECT_EQ(offers("run resnet5"), "resnet50");
  EXPECT_EQ(offers("run mlp --ba"), "--batch");
  EXPECT_EQ(offers("run mlp -c tpu-v5"), "tpu-v5e tpu-v5p");
  EXPECT_EQ(offers("run mlp --chip = text"), "textbook");
  EXPECT_EQ(offers("fit mlp --set mxu.col"), "mxu.cols=");
  EXPECT_EQ(offers("sweep arr"), "array-size");
  EXPECT_EQ(offers("validate tpu-v3-k"), "tpu-v3-kernels");
}

TEST(Completion, OffersNoNamesForAValueOrAnotherCommandsFlag) {
  EXPECT_EQ(offers("run --batch ''"), "");
  EXPECT_EQ(offers("run --set name = resn"), "");
  EXPECT_EQ(offers("list --ba"), "");
}

/// One test a subcommand, so that they run side by side.
class HelpExamples : public testing::TestWithParam<const char*> {};

TEST_P(HelpExamples, RunUnlessTheyNameAFileOfTheUsers) {
  const std::string help = run_tpusim({GetParam(), "--help"}).out;
  const std::string heading = "Examples:\n";
  ASSERT_THAT(help, testing::HasSubstr(heading + "  tpusim " + GetParam()));
  const std::string examples = help.substr(help.find(heading) + heading.size());
  const auto names_a_file = testing::Matches(testing::ContainsRegex(
      "tpusim [a-z]+ (my-|mine\\.|A\\.npy|requests\\.trace|- |before |v3/)"));
  for (const std::string_view line : split(trim(examples), '\n')) {
    if (const std::string example(line); !names_a_file(example)) {
      const ProgramRun run = run_script(example);
      EXPECT_EQ(run.status, 0) << example << "\n" << run.err;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Commands, HelpExamples,
                         testing::Values("run", "fit", "sweep", "matmul", "dram", "validate",
                                         "compare", "import", "list", "show", "completion"));

}  // namespace
}  // namespace tpusim
