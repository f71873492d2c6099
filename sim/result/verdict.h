// The sentences in which every report says whether a run fits, and what was chosen for it.
#pragma once

#include <string>
#include <vector>

#include "sim/result/result.h"

namespace tpusim {

/// "DOES NOT FIT: it needs 120 GiB of HBM, and a device has 95.0 GiB."
std::string misfit_sentence(const MemoryResult& memory, std::string_view memory_name);

/// That sentence if the run does not fit, and otherwise what limits it.
std::string opening_sentence(const Result& result);

/// Of the chosen options, those that serve to fit: "recomputation, flash attention, mesh fsdp=8".
std::string describe_choices(const std::vector<Setting>& chosen);

/// "To fit HBM: recomputation, flash attention, mesh fsdp=8"; empty if nothing was chosen to fit.
std::string choices_sentence(const std::vector<Setting>& chosen, std::string_view memory_name);

/// What came nearest for a run that does not fit; empty if no choice would help.
std::string nearest_sentence(const MemoryResult& memory);

}  // namespace tpusim
