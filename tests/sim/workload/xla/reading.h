// Reads and runs XLA programs that a test gives as text.
#pragma once

#include <algorithm>
#include <string>

#include "sim/driver/simulate.h"
#include "sim/workload/workload.h"
#include "tests/support/temp_dir.h"

namespace tpusim {

inline Graph read_program(const std::string& text, const WorkloadOptions& options = {}) {
  return load_workload(TempDir().write("p.txt", text), options);
}

inline Result run_program_text(const std::string& text, const std::string& chip = "tpu-v3") {
  return simulate(read_program(text), load_chip(chip));
}

/// Replaces the first `from`.
inline std::string with(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

/// A StableHLO function whose body defines `%y`.
inline std::string main_of(const std::string& parameters, const std::string& body,
                           const std::string& results = "%y") {
  return "func.func @main(" + parameters + ") {\n" + body + "\nreturn " + results + "\n}\n";
}

inline int64_t count_of(const Graph& graph, Opcode opcode) {
  return std::ranges::count(graph.operators, opcode, &Operator::opcode);
}

}  // namespace tpusim
