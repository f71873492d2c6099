#include <gmock/gmock.h>

#include "sim/support/files.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::HasSubstr;

class SweepCommand : public testing::Test {
 protected:
  SweepCommand() {
    folder_.write("s.yaml",
                  "workloads: [mlp, matmul:64x96x200]\n"
                  "axes: {batch: [1, 8], mxu.rows: {from: 32, to: 128, times: 2}}\n");
  }

  /// What the script, which must succeed, writes to standard error.
  std::string script(const std::string& text) {
    const ProgramRun run = run_script(text, {.folder = folder_.path()});
    EXPECT_EQ(run.status, 0) << text << run.err;
    return run.err;
  }

  TempDir folder_;
};

TEST_F(SweepCommand, EachRowEqualsTheSingleRun) {
  script(R"sh(tpusim sweep s.yaml -o out -j 3
    test "$(wc -l < out/results.csv)" = 13
    grep ^matmul out/results.csv | while IFS=, read -r workload batch rows figures; do
      # The only layer of a matmul costs what the whole run does.
      tpusim run "$workload" --batch "$batch" --set mxu.rows="$rows" --compiler best -o one
      [[ "$figures" == "$(tail -1 one/layers.csv | cut -d, -f3-)",*,true,,true ]]
    done
    grep ^mlp out/results.csv | while IFS=, read -r _ batch rows cycles _; do
      tpusim run mlp --batch "$batch" --set mxu.rows="$rows" --compiler best --json > one.json
      grep -q "\"cycles\": $cycles," one.json
    done)sh");
}

TEST_F(SweepCommand, ShardsGiveTheBytesOfOneProcess) {
  script(R"sh(tpusim sweep s.yaml -o one -j 1
    tpusim sweep s.yaml -o many --shard 3/3
    test ! -e many/results.csv
    tpusim sweep s.yaml -o many --shard 1/3 &
    PMI_RANK=2 PMI_SIZE=3 tpusim sweep s.yaml -o many
    wait $!
    cmp one/results.csv many/results.csv)sh");
}

TEST_F(SweepCommand, ResumesAfterAFullDiskAndADamagedRecord) {
  const std::string said = script(R"sh(tpusim sweep s.yaml -o one 2> /dev/null
    status=0; (ulimit -f 2; tpusim sweep s.yaml -o out) || status=$?
    test $status = 1
    test ! -e out/results.csv
    sed -i '2s/\ti/\ti9/' out/points/000001.log
    tpusim sweep s.yaml -o out
    cmp one/results.csv out/results.csv)sh");
  EXPECT_THAT(said, HasSubstr("the same command resumes"));
  EXPECT_THAT(said, testing::ContainsRegex("12 points, ([1-9]|1[01]) to run"));
}

TEST_F(SweepCommand, ResumesAfterKillAndLeavesNoWorker) {
  folder_.write("s.yaml", "workloads: [resnet50]\naxes: {batch: {from: 1, to: 12, step: 1}}\n");
  const std::string said = script(R"sh(tpusim sweep s.yaml -o one 2> /dev/null
    # The pipe closes only when the last worker has gone.
    { "$0" sweep s.yaml -o out -j 2 2> /dev/null &
      until grep -qs done out/points/000001.log || ! kill -0 $!; do sleep 0.01; done
      kill -9 $! || true; } | cat
    tpusim sweep s.yaml -o out
    cmp one/results.csv out/results.csv)sh");
  EXPECT_THAT(said, testing::ContainsRegex("12 points, ([0-9]|1[01]) to run"));
}

TEST_F(SweepCommand, ReusesOnlyWhatIsUnchangedAndKeepsEarlierResults) {
  folder_.write("s.yaml", "chip: c.yaml\nworkloads: [mlp, w.csv]\n");
  folder_.write("c.yaml", "extends: tpu-v3\n");
  folder_.write("w.csv", "Layer,M,N,K,\na,8,8,8,\n");
  const std::string sweep = "tpusim sweep s.yaml -o out";
  EXPECT_THAT(script(sweep + "; cp out/results.csv first.csv"), HasSubstr("2 to run"));
  EXPECT_THAT(script(sweep), HasSubstr("0 to run"));
  EXPECT_THAT(script("echo b,4,4,4, >> w.csv;" + sweep), HasSubstr("1 to run"));
  EXPECT_THAT(script("echo 'clock: 1 GHz' >> c.yaml;" + sweep), HasSubstr("2 to run"));
  EXPECT_THAT(script("echo 'options: {precision: float32}' >> s.yaml;" + sweep),
              HasSubstr("2 to run"));
  script("cmp first.csv out/results.1.csv");
}

TEST_F(SweepCommand, AnImpossiblePointIsARowAndALabelStaysText) {
  folder_.write("s.yaml",
                "workloads: [{workload: mlp, name: '=a,b', options: {precision: int8}}]\n"
                "axes: {train: [true, false]}\n");
  script("tpusim sweep s.yaml -o out");
  const std::string csv = read_text_file(folder_.path("out/results.csv"));
  EXPECT_THAT(csv, testing::ContainsRegex("\n\"'=a,b\",true,+\"'--train needs floating-point"));
  EXPECT_THAT(csv, testing::ContainsRegex("\n\"'=a,b\",false,[1-9].*,true,,true\n$"));
}

TEST_F(SweepCommand, BadInputAndDryRunsRunNothing) {
  folder_.write("bad.yaml", "workloads: [mlp, resnet5]\n");
  folder_.write("newer/points/000001.log", "tpusim sweep format 3\n");
  script(R"sh(test "$(tpusim sweep s.yaml -o out --dry-run)" = '12 points: 2 workloads x 6 designs'
    for words in 'bad.yaml -o out' 's.yaml -o out --shard 3/2' 's.yaml -o newer' s.yaml; do
      status=0; tpusim sweep $words || status=$?
      test $status = 2
    done
    test ! -e out)sh");
}

}  // namespace
}  // namespace tpusim
