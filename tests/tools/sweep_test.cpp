#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "sim/support/csv.h"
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
      costs=$(head -1 one/layers.csv | sed 's/,group,.*//' | tr , '\n' | wc -l)
      [[ "$figures" == "$(tail -1 one/layers.csv | cut -d, -f3-"$costs")",*,true,,true, ]]
    done
    grep ^mlp out/results.csv | while IFS=, read -r _ batch rows cycles _; do
      tpusim run mlp --batch "$batch" --set mxu.rows="$rows" --compiler best --json > one.json
      grep -q "\"cycles\": $cycles," one.json
    done)sh");
}

TEST_F(SweepCommand, LayersAreThoseOfEachSingleRunAndAFailedPointHasARow) {
  // ResNet-50's training step has more rows of layers than a worker's reply could hold.
  folder_.write("s.yaml",
                "workloads: [resnet50]\noptions: {train: true, compiler: xla}\n"
                "axes: {vmem.capacity: [16 MiB, 32 MiB, 1 B]}\n");
  script(R"sh(tpusim sweep s.yaml -o out --layers
    for size in 16 32; do
      tpusim run resnet50 --train --set vmem.capacity=${size}MiB -o one
      tail -n +2 one/layers.csv | sed "s/.*/resnet50,$size MiB,&,/" >> rows
    done
    test "$(wc -c < one/layers.csv)" -gt 65536
    { echo "workload,vmem.capacity,$(head -1 one/layers.csv),error"; cat rows; } > expected
    head -n -1 out/results-layers.csv | cmp - expected
    tail -1 out/results-layers.csv | grep -E '^resnet50,1 B,,+[^,]')sh");
}

TEST_F(SweepCommand, ALayersRowEndsWithItsGroupShapesAndTiling) {
  script("tpusim run resnet50 -o one");
  const std::vector<CsvRow> rows = parse_csv(read_text_file(folder_.path("one/layers.csv")));
  const auto layers =
      nlohmann::json::parse(read_text_file(folder_.path("one/result.json"))).at("layers");
  ASSERT_EQ(rows.size(), layers.size() + 1);
  size_t column = rows[0].cells.size() - 3;
  for (const std::string key : {"group", "shapes", "tiling"}) {
    EXPECT_EQ(rows[0].cell(column), key);
    for (size_t i = 0; i < layers.size(); ++i) {
      EXPECT_EQ(rows[i + 1].cell(column), layers[i].at(key).get<std::string>());
    }
    ++column;
  }
}

TEST_F(SweepCommand, LayersAreWholeOrAbsentAcrossShardsAndDamage) {
  const std::string sweep = "tpusim sweep s.yaml -o out ";
  const std::string same = "; cmp one/results-layers.csv out/results-layers.csv";
  script("tpusim sweep s.yaml -o one --layers;" + sweep + "--shard 1/2");
  EXPECT_THAT(script(sweep + "--shard 2/2 --layers; test ! -e out/results-layers.csv"),
              HasSubstr("6 points left to other shards, which need --layers too"));
  EXPECT_THAT(script(sweep + "--layers" + same), HasSubstr("12 points, 6 to run"));
  EXPECT_THAT(script(sweep + same), HasSubstr("12 points, 0 to run"));
  EXPECT_THAT(script(R"sh(saved=(out/points/layers/*); rm "${saved[0]}" out/results-layers.csv
                          truncate -s -9 "${saved[1]}";)sh" +
                     sweep + "--layers" + same),
              HasSubstr("12 points, 2 to run"));
}

TEST_F(SweepCommand, LayersThatCannotBeSavedAreErrorsUntilTheyAreTriedAgain) {
  script(R"sh(tpusim sweep s.yaml -o one --layers
    tpusim sweep s.yaml -o out
    touch out/points/layers
    tpusim sweep s.yaml -o out --layers | grep '12 points with an error'
    test "$(grep -c 'tries again' out/results-layers.csv)" = 12
    rm out/points/layers
    tpusim sweep s.yaml -o out --layers
    cmp one/results-layers.csv out/results-layers.csv)sh");
}

TEST_F(SweepCommand, EarlierLayersAreKeptBesideTheirOwnResults) {
  script(R"sh(tpusim sweep s.yaml -o out --layers
    cp out/results-layers.csv first.csv
    echo 'set: {clock: 1 GHz}' >> s.yaml
    tpusim sweep s.yaml -o out
    test ! -e out/results-layers.csv
    test -e out/results.1.csv
    cmp first.csv out/results-layers.1.csv)sh");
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
  EXPECT_THAT(csv, testing::ContainsRegex("\n\"'=a,b\",false,[1-9].*,true,,true,\n$"));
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
