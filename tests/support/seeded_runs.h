// Whole runs of every sort, for the tests that hold two ways of running a program to each other.
#pragma once

#include "tests/support/cases.h"

namespace tpusim {

struct SeededRun {
  Graph graph;
  std::string chip = "tpu-v3";
  std::vector<std::string> keys;
  CompileOptions options;
};

/// A layer, an image model or a language model, which may be trained and sharded. Its VMEM is small
/// enough for long loops, and now and then too small for the workload.
SeededRun draw_run(uint64_t seed);

/// The number of seeds to try: TPUSIM_SEEDS if that is set, and otherwise `usual`.
uint64_t seed_count(uint64_t usual);

}  // namespace tpusim
