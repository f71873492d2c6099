#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "sim/driver/simulate.h"
#include "sim/studies/sweep/journal.h"
#include "sim/studies/sweep/sweep.h"
#include "sim/studies/sweep/sweep_run.h"
#include "sim/support/error.h"
#include "sim/support/worker_pool.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<std::string> rows(const std::string& text) {
  const TempDir folder;
  const Sweep sweep = load_sweep(folder.write("s.yaml", "workloads: [mlp]\n" + text));
  std::vector<std::string> all(sweep.points());
  for (size_t i = 0; i < all.size(); ++i) {
    for (const std::string& value : make_point(sweep, i).values) {
      all[i] += (all[i].empty() ? "" : "|") + value;
    }
  }
  return all;
}

TEST(SweepFile, TheLastAxisMovesFastestAndAKeyLeftOutShowsTheChipsValue) {
  EXPECT_THAT(rows("axes: {batch: [1, 2], array: [{mxu: {rows: 8, cols: 4}}, {mxu.rows: 16}]}"),
              ElementsAre("1|8|4", "1|16|128", "2|8|4", "2|16|128"));
}

TEST(SweepFile, RangesAddOrMultiplyInAnyUnit) {
  EXPECT_THAT(rows("axes: {batch: {from: 1, to: 20, times: 4}}"), ElementsAre("1", "4", "16"));
  EXPECT_THAT(rows("axes: {clock: {from: 0.1 GHz, to: 0.3 GHz, step: 100 MHz}}"),
              ElementsAre("0.1 GHz", "0.2 GHz", "0.3 GHz"));
  EXPECT_THAT(rows("axes: {vmem.capacity: {from: 512KiB, to: 2 MiB, times: 2}}"),
              ElementsAre("512 KiB", "1024 KiB", "2048 KiB"));
}

TEST(SweepFile, BadInputIsRefusedWithItsLine) {
  const std::map<std::string, std::string> cases{
      {"axes: {mxu.row: [1]}", "did you mean 'mxu.rows'"},
      {"axes: {bacth: [1]}", "did you mean 'batch'"},
      {"axes: {batch: [1, 0]}", "s.yaml:2: batch"},
      {"axes: {clock: [1 GHz, 2]}", "needs a unit"},
      {"axes: {batch: []}", "empty"},
      {"axes: {chip: [tpu-v33]}", "did you mean 'tpu-v3'"},
      {"axes: {batch: [1], group: [{batch: 2}]}", "another axis"},
      {"axes: {batch: {from: 1, to: 2, times: 1}}", "never ends"},
      {"axes: {batch: {from: 1, to: 1e18, step: 1}}", "limit of 100000"},
      {"axes: {batch: {from: 1, to: 1001, step: 1}, mxu.rows: {from: 1, to: 100, step: 1}}",
       "100100 points"},
      {"options: {optimizer: adam}", "without --train"},
      {"format: 2", "format"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { rows(bad.first); }, ThrowsMessage<InputError>(HasSubstr(bad.second)))
        << bad.first;
  }
}

TEST(SweepFile, PathsAreRelativeToTheFileAndAScaleSimChipMeansInt8) {
  const TempDir folder;
  folder.write("a.cfg",
               "[architecture_presets]\nArrayHeight: 8\nArrayWidth: 8\nIfmapSramSzkB: 64\n"
               "FilterSramSzkB: 64\nOfmapSramSzkB: 64\nDataflow: ws\n");
  const Sweep sweep =
      load_sweep(folder.write("s.yaml", "workloads: mlp\naxes: {chip: [a.cfg, textbook]}"));
  EXPECT_EQ(make_point(sweep, 0).chip.hardware.mxu.rows, 8);
  EXPECT_EQ(make_point(sweep, 0).options.compile.precision, Precision::Int8);
  EXPECT_FALSE(make_point(sweep, 1).options.compile.precision.has_value());
}

TEST(Workers, ACrashCostsOnlyItsOwnTask) {
  const std::vector<size_t> tasks{0, 1, 2, 3, 4};
  std::vector<std::string> replies(tasks.size());
  const auto work = [](size_t task) {
    if (task == 1) {
      kill(getpid(), SIGKILL);
    }
    return task == 3 ? throw std::logic_error("broken") : std::to_string(task);
  };
  run_in_workers(tasks, 2, work, [&](size_t task, const Reply& reply) {
    replies[task] = (reply.crashed ? "crash: " : "") + reply.text;
  });
  EXPECT_THAT(replies, ElementsAre("0", HasSubstr("crash: the worker died of signal 9"), "2",
                                   "crash: broken", "4"));
}

TEST(Workers, TasksThatShareAWorkerRunInOneProcess) {
  const std::vector<size_t> tasks{0, 1, 2, 3, 4, 5};
  std::vector<std::string> processes(tasks.size());
  run_in_workers(
      tasks, 4, [](size_t /*task*/) { return std::to_string(getpid()); },
      [&](size_t task, const Reply& reply) { processes[task] = reply.text; },
      [](size_t a, size_t b) { return a / 3 == b / 3; });
  const std::string& first = processes[0];
  const std::string& second = processes[3];
  EXPECT_THAT(processes, ElementsAre(first, first, first, second, second, second));
  EXPECT_NE(first, second);
}

TEST(SweepRun, PointsThatDifferOnlyInCostsShareARunAndKeepTheirOwnFigures) {
  const TempDir folder;
  const Sweep sweep = load_sweep(folder.write("s.yaml", R"(
workloads: [matmul:300x200x100, matmul:8x8x8]
axes: {process: [7 nm, 16 nm], mxu.rows: [32, 64]})"));
  std::vector<size_t> firsts;
  for (size_t point = 0; point < sweep.points(); ++point) {
    firsts.push_back(first_alike_point(sweep, point));
  }
  EXPECT_THAT(firsts, ElementsAre(0, 1, 0, 1, 4, 5, 4, 5));

  SweepRun run(sweep, folder.path());
  run.run(run.pending({}), 1, [](double /*done*/) {});
  const SweepResult result = run.merge().result;
  for (size_t index = 0; index < sweep.points(); ++index) {
    const Point point = make_point(sweep, index);
    const Cost alone = simulate(point.chip, point.options).total;
    EXPECT_EQ(result.figure(result.points.at(index), "cycles"), alone.cycles.real());
    EXPECT_DOUBLE_EQ(result.figure(result.points.at(index), "watts"), alone.watts);
  }
}

TEST(SweepRun, ACrashIsAnErrorRowUntilItIsTriedAgain) {
  const TempDir folder;
  const Sweep sweep = load_sweep(folder.write("s.yaml", "workloads: [matmul:8x8x8]"));
  Journal(folder.path()).append({PointRunner(sweep).key(0), true, encode_outcome({.error = "x"})});
  SweepRun run(sweep, folder.path());
  EXPECT_EQ(run.merge().result.points.at(0).error, "x");
  ASSERT_THAT(run.pending({}), ElementsAre(0));
  run.run({0}, 1, [](double /*done*/) {});
  const SweepResult result = run.merge().result;
  EXPECT_EQ(result.figure(result.points.at(0), "macs"), 512);
}

TEST(SweepRun, ASavedPointWithTooFewFiguresIsRefused) {
  const TempDir folder;
  const Sweep sweep = load_sweep(folder.write("s.yaml", "workloads: [matmul:8x8x8]"));
  Journal(folder.path()).append({PointRunner(sweep).key(0), false, "\t1\t4\t64\ttrue\ti7"});
  EXPECT_THAT([&] { return SweepRun(sweep, folder.path()).merge(); },
              ThrowsMessage<InputError>(HasSubstr("altered")));
}

using Variables = std::map<std::string, std::string>;

Environment environment_of(const Variables& variables) {
  return [variables](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  };
}

TEST(SavedPoints, OneThatLacksFieldsIsPassedOverThoughItsChecksumHolds) {
  const TempDir folder;
  Journal journal(folder.path());
  journal.append({"short", false, "\t4\t512"});
  journal.append({"blank figure", false, "\t4\t512\t64\ttrue\t"});
  journal.append({"whole", false, "\t4\t512\t64\ttrue\ti7"});
  std::vector<std::string> keys;
  journal.read([&](const Record& record) { keys.emplace_back(record.key); });
  EXPECT_THAT(keys, ElementsAre("whole"));
}

TEST(Shards, EachLauncherGivesAProcessItsPlace) {
  const auto shard = [](const Variables& set) { return detect_shard(environment_of(set)); };
  EXPECT_EQ(shard({{"PMI_RANK", "2"}, {"PMI_SIZE", "3"}}), (Shard{2, 3}));
  // A batch script is one process, however many tasks its job may start.
  EXPECT_EQ(shard({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}}), (Shard{0, 1}));
  Variables array{{"SLURM_ARRAY_TASK_ID", "7"},    {"SLURM_ARRAY_TASK_MIN", "5"},
                  {"SLURM_ARRAY_TASK_MAX", "9"},   {"SLURM_ARRAY_TASK_STEP", "2"},
                  {"SLURM_ARRAY_TASK_COUNT", "3"}, {"SLURM_PROCID", "1"},
                  {"SLURM_STEP_NUM_TASKS", "2"}};
  EXPECT_EQ(shard(array), (Shard{3, 6}));
  array["SLURM_ARRAY_TASK_MAX"] = "20";
  EXPECT_THROW(shard(array), InputError);
}

TEST(Shards, AListOfTasksNeedsOnlyBeEvenlySpaced) {
  Variables array{{"SLURM_ARRAY_TASK_ID", "4"},    {"SLURM_ARRAY_TASK_MIN", "0"},
                  {"SLURM_ARRAY_TASK_MAX", "4"},   {"SLURM_ARRAY_TASK_STEP", "1"},
                  {"SLURM_ARRAY_TASK_COUNT", "3"}, {"SLURM_CPUS_PER_TASK", ""}};
  EXPECT_EQ(detect_shard(environment_of(array)), (Shard{2, 3}));
  EXPECT_EQ(default_jobs(environment_of(array), {8, 8}), 8);
  array["SLURM_ARRAY_TASK_ID"] = "1";
  EXPECT_THROW(detect_shard(environment_of(array)), InputError);
}

TEST(Shards, WhatIsTypedInAnSrunShellRunsWhole) {
  Variables step{{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_TASK_PID", "70"}};
  EXPECT_EQ(detect_shard(environment_of(step), {71}), (Shard{0, 4}));
  EXPECT_EQ(detect_shard(environment_of(step), {.id = 71, .reads_terminal = true}), (Shard{0, 1}));
  step["SLURM_PTY_PORT"] = "40000";
  EXPECT_EQ(detect_shard(environment_of(step), {71}), (Shard{0, 1}));
  // A task of an srun that is typed there.
  EXPECT_EQ(detect_shard(environment_of(step), {70}), (Shard{0, 4}));
}

TEST(Shards, RanksShareTheCoresOfTheirNode) {
  const auto jobs = [](const Variables& set) { return default_jobs(environment_of(set), {8, 16}); };
  EXPECT_EQ(jobs({}), 8);
  EXPECT_EQ(jobs({{"SLURM_CPUS_PER_TASK", "3"}}), 3);
  EXPECT_EQ(jobs({{"OMPI_COMM_WORLD_RANK", "0"},
                  {"OMPI_COMM_WORLD_SIZE", "32"},
                  {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}}),
            4);
  EXPECT_EQ(jobs({{"SLURM_PROCID", "0"},
                  {"SLURM_STEP_NUM_TASKS", "23"},
                  {"SLURM_STEP_TASKS_PER_NODE", "8(x2),7"}}),
            2);
}

}  // namespace
}  // namespace tpusim
