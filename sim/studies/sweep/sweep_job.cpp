#include "sim/studies/sweep/sweep_job.h"

#include <fmt/core.h>

#include <algorithm>

#include "sim/studies/sweep/search.h"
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

/// Returns the number of points that were simulated.
size_t run_points(const Sweep& sweep, const SweepJob& job, SweepRun& run) {
  if (sweep.search) {
    job.note(fmt::format("a search of at most {}, on {}", plural(sweep.search->points, "point"),
                         plural(job.workers, "worker")));
    ProgressBar bar;
    return search_designs(sweep, *sweep.search, run, job.workers,
                          [&bar](double done) { bar.update(done); });
  }
  const std::vector<size_t> pending = run.pending(job.shard);
  job.note(fmt::format("{}, {} to run, on {}", describe_share(sweep, job.shard), pending.size(),
                       plural(std::min(job.workers, pending.size()), "worker")));
  ProgressBar bar;
  run.run(pending, job.workers, [&bar](double done) { bar.update(done); });
  return pending.size();
}

}  // namespace

std::string describe_sweep(const Sweep& sweep, Shard shard) {
  return fmt::format("{}: {} x {}\n",
                     sweep.search
                         ? fmt::format("a search of at most {} of {}", sweep.search->points,
                                       plural(sweep.points(), "point"))
                         : describe_share(sweep, shard),
                     plural(sweep.workloads.size(), "workload"), plural(sweep.designs(), "design"));
}

std::string run_sweep(const Sweep& sweep, const SweepJob& job) {
  if (sweep.search && job.shard.index != 0) {
    job.note("a search runs on one machine, and is left to shard 0");
    return "";
  }
  SweepRun run(sweep, job.folder, job.with_layers);
  const size_t simulated = run_points(sweep, job, run);
  const MergedSweep merged = run.merge();
  const std::string path = run.results_path();
  if (merged.missing > 0) {
    job.note(fmt::format("{} left to other shards{}; the last to finish writes {}",
                         plural(merged.missing, "point"),
                         job.with_layers ? ", which need --layers too" : "", path));
    return "";
  }
  if (sweep.search) {
    job.note(fmt::format("{} simulated, and {} already saved", plural(simulated, "point"),
                         merged.result.points.size() - simulated));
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
      merged.written || job.shard.count == 1 || (job.shard.index == 0 && simulated == 0);
  return prints ? format_sweep_summary(merged.result) : "";
}

}  // namespace tpusim
