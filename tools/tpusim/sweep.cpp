#include "sim/studies/sweep/sweep_job.h"
#include "sim/support/error.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

void sweep(const Arguments& arguments) {
  const SweepJob job{.folder = arguments.value("output").value_or(""),
                     .shard = choose_shard(arguments.value("shard")),
                     .workers = choose_jobs(arguments.value("jobs")),
                     .with_layers = arguments.has("layers"),
                     .note = [](const std::string& text) { print_message("note", text); }};
  const Sweep loaded = load_sweep(arguments.operands[0]);
  print_warnings(loaded.warnings);
  if (arguments.has("dry-run")) {
    print_output(describe_sweep(loaded, job.shard));
    return;
  }
  require(!job.folder.empty(), "missing -o DIR, the folder for the results; or give --dry-run");
  // Finished points are already saved, so there is nothing to do but say so.
  set_interrupt_message("\ntpusim: interrupted; the same command resumes\n");
  print_output(run_sweep(loaded, job));
}

}  // namespace

Subcommand sweep_command() {
  return {
      .name = "sweep",
      .summary = "Simulate the combinations of chip keys and options in a file, or search them",
      .operands = "SWEEP",
      .min_operands = 1,
      .max_operands = 1,
      .details =
          "SWEEP is a bundled name (see 'tpusim list') or a YAML file, of at most 100000 points.\n"
          "A file with a `search` may span more, and runs only the points that it needs.\n"
          "Each finished point is saved at once, and the same command resumes. Under mpirun,\n"
          "srun or a Slurm job array, each process takes its share.\n",
      .flags = {{"output", "DIR", "save the points, results.csv and report.html in DIR", 'o'},
                {"layers", "", "also write every point's layers, to DIR/results-layers.csv"},
                kJobsFlag,
                {"shard", "I/N", "run only share I of N, counted from 0 or from 1"},
                {"dry-run", "", "check the file and count the points"}},
      .outputs = {{"output", {"results.csv", "results-layers.csv", "report.html"}}},
      .examples = {"array-size -o out", "my-sweep.yaml --dry-run",
                   "my-sweep.yaml -o out --shard 1/4 -j 8"},
      .execute = sweep};
}

}  // namespace tpusim
