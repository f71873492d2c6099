// A search of a sweep's designs for the best one within its limits.
#pragma once

#include <functional>

#include "sim/studies/sweep/sweep_run.h"

namespace tpusim {

/// Adds designs to `run` in batches, and runs those that are not saved. The designs depend only on
/// the sweep file, so a search that is run again resumes. Returns the number of points that it
/// simulated. Throws InputError if it finds no design within the limit on area.
size_t search_designs(const Sweep& sweep, const SweepSearch& search, SweepRun& run, size_t jobs,
                      const std::function<void(double)>& progress);

}  // namespace tpusim
