// Choices that no pass can make a layer at a time, since they bind the whole program: its rules,
// the layout of its images, and the most cores that it uses. Each is compiled, and the fastest
// kept.
#pragma once

#include <memory>

#include "sim/compiler/compile.h"

namespace tpusim {

/// A Compilation, with the graph and the view of the chip that it works on.
struct Candidate {
  Candidate(Graph workload, ChipConfig view, CompileOptions choices, const BlockValues& values)
      : graph(std::move(workload)),
        chip(std::move(view)),
        options(std::move(choices)),
        compiled{graph, chip, options, values} {}
  Candidate(const Candidate&) = delete;
  Candidate& operator=(const Candidate&) = delete;

  Graph graph;
  ChipConfig chip;
  CompileOptions options;
  Compilation compiled;
};

/// The chip as the first candidate sees it, which is also the one that memory is planned for.
ChipConfig under_own_rules(ChipConfig chip, const CompileOptions& options);

/// `planned` is the first candidate: the graph under the chip's own rules, compiled as far as its
/// memory plan. `after_each` sees the passes of the winner alone. Throws InputError.
std::unique_ptr<Candidate> compile_fastest(const Graph& graph, const ChipConfig& chip,
                                           std::unique_ptr<Candidate> planned,
                                           const PassObserver& after_each = {});

}  // namespace tpusim
