#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "sim/studies/sweep/report/sweep_result.h"
#include "sim/studies/sweep/sweep.h"
#include "sim/studies/sweep/sweep_run.h"
#include "sim/support/error.h"
#include "sim/support/terminal/progress_bar.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// "12 points", or "shard 1/2 has 6 of 12 points".
std::string describe_share(const Sweep& sweep, Shard shard) {
  size_t owned = 0;
  for (size_t point = 0; point < sweep.points(); ++point) {
    owned += shard.owns(point) ? 1 : 0;
  }
  const std::string all = counted(sweep.points(), "point");
  return shard.count == 1
             ? all
             : fmt::format("shard {}/{} has {} of {}", shard.index, shard.count, owned, all);
}

void run_with_progress(SweepRun& run, const std::vector<size_t>& points, size_t jobs) {
  ProgressBar bar;
  run.run(points, jobs, [&bar](double done) { bar.update(done); });
}

std::string report(const MergedSweep& merged, const std::string& path, bool with_summary) {
  if (merged.missing > 0) {
    print_message("note", fmt::format("{} left to other shards; the last to finish writes {}",
                                      counted(merged.missing, "point"), path));
    return "";
  }
  if (!merged.moved_to.empty()) {
    print_message("note", "the earlier results are now in " + merged.moved_to);
  }
  print_message("note", merged.written ? "wrote " + path : path + " is up to date");
  return with_summary ? format_sweep_summary(merged.result) : "";
}

std::string run_sweep(const Arguments& arguments) {
  const std::optional<std::string> by_hand = arguments.value("shard");
  const Shard shard = by_hand ? parse_shard(*by_hand)
                              : detect_shard(std::getenv, {getpid(), isatty(STDIN_FILENO) == 1});
  const size_t jobs = read_jobs(arguments);
  const Sweep sweep = load_sweep(arguments.operands[0]);
  print_warnings(sweep.warnings);
  if (arguments.has("dry-run")) {
    return fmt::format("{}: {} x {}\n", describe_share(sweep, shard),
                       counted(sweep.workloads.size(), "workload"),
                       counted(sweep.designs(), "design"));
  }
  const std::string folder = arguments.value("output").value_or("");
  if (folder.empty()) {
    throw InputError("missing -o DIR, the folder for the results; or give --dry-run");
  }
  // Finished points are already saved, so there is nothing to do but say so.
  set_farewell("\ntpusim: interrupted; the same command resumes\n");

  SweepRun run(sweep, folder);
  const std::vector<size_t> pending = run.pending(shard);
  print_message("note",
                fmt::format("{}, {} to run, on {}", describe_share(sweep, shard), pending.size(),
                            counted(std::min(jobs, pending.size()), "worker")));
  run_with_progress(run, pending, jobs);

  // Of many shards one prints the summary: the writer, or the first if there was nothing to do.
  const MergedSweep merged = run.merge();
  return report(merged, run.results_path(),
                merged.written || shard.count == 1 || (shard.index == 0 && pending.empty()));
}

Answer sweep(const Arguments& arguments) {
  return {.text = [text = run_sweep(arguments)] { return text; }};
}

}  // namespace

Subcommand sweep_command() {
  return {
      .name = "sweep",
      .summary = "Simulate every combination of chip keys and options in a sweep file",
      .operands = "SWEEP",
      .min_operands = 1,
      .max_operands = 1,
      .details =
          "SWEEP is a bundled name (see 'tpusim list') or a YAML file, of at most 100000 points.\n"
          "Each finished point is saved at once, and the same command resumes. Under mpirun,\n"
          "srun or a Slurm job array, each process takes its share.\n",
      .flags = {{"output", "DIR", "save the points, results.csv and report.html in DIR", 'o'},
                kJobsFlag,
                {"shard", "I/N", "run only share I of N, counted from 0 or from 1"},
                {"dry-run", "", "check the file and count the points"}},
      .outputs = {{"output", {"results.csv", "report.html"}}},
      .examples = {"array-size -o out", "my-sweep.yaml --dry-run",
                   "my-sweep.yaml -o out --shard 1/4 -j 8"},
      .answer = sweep};
}

}  // namespace tpusim
