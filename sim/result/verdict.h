// The sentences in which every report says whether a run fits, and what was chosen for it.
#pragma once

#include <string>
#include <vector>

#include "sim/result/result.h"

namespace tpusim {

/// "DOES NOT FIT: it needs 120 GiB of HBM, and a device has 95.0 GiB."
std::string does_not_fit_sentence(const MemoryResult& memory, std::string_view memory_name);

/// does_not_fit_sentence() if the run does not fit, and otherwise the sentence that names its
/// limit.
std::string opening_sentence(const Result& result);

/// The subject of opening_sentence(), in a few words, such as "the input pipeline".
std::string describe_limit(const Result& result);

/// Lists the chosen options that save memory: "recomputation, flash attention, mesh fsdp=8".
std::string describe_choices(const std::vector<Setting>& chosen);

/// "To fit HBM: recomputation, flash attention, mesh fsdp=8"; empty if nothing was chosen to fit.
std::string choices_sentence(const std::vector<Setting>& chosen, std::string_view memory_name);

/// For a run that does not fit, says which choices came nearest to fitting. Empty if no choice
/// would help.
std::string nearest_fit_sentence(const MemoryResult& memory);

}  // namespace tpusim
