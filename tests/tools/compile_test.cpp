// `tpusim compile`, and `tpusim run` on a program.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "sim/support/files.h"
#include "sim/support/terminal/figures.h"
#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(CompileCommand, ItsProgramReplaysToTheSameFigures) {
  for (const std::string job :
       {"resnet50 --batch 2 -c tpu-v4", "bert-block --train -c v5e-4 --mesh auto",
        "mlp --train --slices 2"}) {
    const nlohmann::json direct = result_of("tpusim run " + job);
    const nlohmann::json replayed =
        result_of("tpusim compile " + job + " -o a.program; tpusim run a.program");
    EXPECT_EQ(replayed.at("slice"), direct.at("slice")) << job;
    for (const char* key :
         {"cycles", "macs", "breakdown", "hbm_read_bytes", "link_bytes", "watts"}) {
      EXPECT_EQ(replayed["total"].at(key), direct["total"].at(key)) << job << ": " << key;
    }
  }
}

TEST(CompileCommand, AReplayWarnsAsARunDoes) {
  const auto warnings = [](const std::string& key) {
    return run_script("tpusim compile resnet50 -o a.program; tpusim run a.program --set " + key)
        .err;
  };
  EXPECT_THAT(warnings("hbm.capacity=64MiB"), HasSubstr("it is timed as if it fitted"));
  EXPECT_THAT(warnings("link.bandwidth=1GB/s"), HasSubstr("link.bandwidth has no effect"));
  EXPECT_EQ(warnings("hbm.bandwidth=100GB/s"), "");
}

TEST(CompileCommand, WhatNeedsTheCompilerIsRefusedForAProgram) {
  const auto refusal = [](const std::string& words) {
    const ProgramRun run = run_script("tpusim compile mlp -o a.program; tpusim " + words);
    EXPECT_EQ(run.status, 2) << words;
    return run.err;
  };
  EXPECT_THAT(refusal("run a.program -c tpu-v4"), HasSubstr("--chip needs the compiler"));
  EXPECT_THAT(refusal("run a.program --advise"), HasSubstr("--advise needs the compiler"));
  EXPECT_THAT(refusal("run a.program --train"), HasSubstr("'tpusim compile'"));
  EXPECT_THAT(refusal("run a.program --set cores=2"), HasSubstr("compiled for cores=1"));
  EXPECT_THAT(refusal("fit a.program"), HasSubstr("only 'tpusim run'"));
  EXPECT_THAT(refusal("compile mlp -o a.txt"), HasSubstr("must end in .program"));
}

TEST(CompileCommand, TheGuideShowsWhatItsProgramsGive) {
  const std::string guide = read_text_file(TPUSIM_SOURCE_DIR "/docs/guides/programs.md");
  const size_t begin = guide.find("cat > matmul.program");
  const std::string write = guide.substr(begin, guide.find("tpusim run matmul.program") - begin);
  const auto run = [&](const std::string& edit) {
    return write + "sed '" + edit + "' matmul.program > racy.program; tpusim run racy.program";
  };
  for (const char* edit : {"", "s/slots=2/slots=1/; s/tokens=2/tokens=1/"}) {
    const nlohmann::json total = result_of(run(edit))["total"];
    EXPECT_THAT(guide, HasSubstr(fmt::format("| {} | {} |", format_count(total["cycles"]),
                                             format_count(total["breakdown"]["memory"]))));
  }
  const std::string refusal = run_script(run("s/slots=2/slots=1/")).err;
  EXPECT_THAT(refusal, HasSubstr("overwrites"));
  EXPECT_THAT(guide, HasSubstr(refusal));
}

TEST(DumpAfter, ShowsWhatEachSchedulingPassDid) {
  const auto after = [](const std::string& pass) {
    return run_tpusim({"run", "resnet50", "--compiler", "best", "--dump-after", pass}).err;
  };
  EXPECT_THAT(after("layers"), Not(HasSubstr("  keeps ")));
  EXPECT_THAT(after("spaces"), AllOf(HasSubstr("  keeps "), Not(HasSubstr("  prefetches "))));
  EXPECT_THAT(after("prefetch"),
              AllOf(HasSubstr("  prefetches "), Not(HasSubstr("its transfers"))));
  EXPECT_THAT(after("overlap"), HasSubstr("  may start its transfers during layer "));
  EXPECT_THAT(after("lower"), AllOf(HasSubstr("\nkernel conv_"), HasSubstr("\nlaunch l0 ")));
}

}  // namespace
}  // namespace tpusim
