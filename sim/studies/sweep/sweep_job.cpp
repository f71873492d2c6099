#include "sim/studies/sweep/sweep_job.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/studies/sweep/sweep_run.h"
#include "sim/support/terminal/progress_bar.h"

namespace tpusim {
namespace {

std::string plural(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// "12 points", or "shard 1/2 has 6 of 12 points".
std::string describe_share(const Sweep& sweep, Shard shard) {
  size_t owned = 0;
  for (size_t point = 0; point < sweep.points(); ++point) {
    owned += shard.owns(point) ? 1 : 0;
  }
  const std::string all = plural(sweep.points(), "point");
  return shard.count == 1
             ? all
             : fmt::format("shard {}/{} has {} of {}", shard.index, shard.count, owned, all);
}

void run_with_progress(SweepRun& run, const std::vector<size_t>& points, size_t jobs) {
  ProgressBar bar;
  run.run(points, jobs, [&bar](double done) { bar.update(done); });
}

}  // namespace

std::string describe_sweep(const Sweep& sweep, Shard shard) {
  return fmt::format("{}: {} x {}\n", describe_share(sweep, shard),
                     plural(sweep.workloads.size(), "workload"), plural(sweep.designs(), "design"));
}

std::string run_sweep(const Sweep& sweep, const SweepJob& job) {
  SweepRun run(sweep, job.folder, job.with_layers);
  const std::vector<size_t> pending = run.pending(job.shard);
  job.note(fmt::format("{}, {} to run, on {}", describe_share(sweep, job.shard), pending.size(),
                       plural(std::min(job.workers, pending.size()), "worker")));
  run_with_progress(run, pending, job.workers);

  const MergedSweep merged = run.merge();
  const std::string path = run.results_path();
  if (merged.missing > 0) {
    job.note(fmt::format("{} left to other shards{}; the last to finish writes {}",
                         plural(merged.missing, "point"),
                         job.with_layers ? ", which need --layers too" : "", path));
    return "";
  }
  for (const std::string& kept : merged.kept) {
    job.note("the earlier results are now in " + kept);
  }
  if (job.with_layers) {
    job.note("wrote " + run.layers_path());
  }
  job.note(merged.written ? "wrote " + path : path + " is up to date");
  // One shard prints the summary: the one that wrote the results, or shard 0 if nothing had to run.
  const bool prints =
      merged.written || job.shard.count == 1 || (job.shard.index == 0 && pending.empty());
  return prints ? format_sweep_summary(merged.result) : "";
}

}  // namespace tpusim
