#include "sim/result/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/result/limit.h"
#include "sim/support/terminal/figures.h"

namespace tpusim {

std::string describe_choices(const std::vector<Setting>& chosen) {
  const auto value = [&](std::string_view key) {
    const auto found = std::ranges::find(chosen, key, &Setting::key);
    return found == chosen.end() ? "" : setting_text(found->value);
  };
  std::vector<std::string> parts;
  if (!value("accumulate").empty()) {
    parts.emplace_back("accumulation");
  }
  if (const std::string policy = value("checkpoint"); !policy.empty()) {
    parts.push_back(fmt::format("recomputation (checkpoint {})", policy));
  } else if (!value("remat").empty()) {
    parts.emplace_back("recomputation");
  }
  if (const std::string what = value("offload"); !what.empty()) {
    parts.push_back("offload " + what);
  }
  if (!value("attention").empty()) {
    parts.emplace_back("flash attention");
  }
  if (const std::string mesh = value("mesh"); !mesh.empty()) {
    parts.push_back("mesh " + mesh);
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string does_not_fit_sentence(const MemoryResult& memory, std::string_view memory_name) {
  return fmt::format("DOES NOT FIT: it needs {} of {}, and a device has {}.",
                     format_size(memory.peak_bytes), memory_name,
                     format_size(memory.capacity_bytes));
}

std::string opening_sentence(const Result& result) {
  if (result.memory.fits && result.memory.host_runs_out()) {
    return host_runs_out_sentence(result.memory.host.value());
  }
  return result.memory.fits ? limit_sentence(result)
                            : does_not_fit_sentence(result.memory, result.setup.memory);
}

std::string describe_limit(const Result& result) {
  if (!result.memory.fits || result.memory.host_runs_out()) {
    return "too little " + (result.memory.fits ? "host RAM" : result.setup.memory);
  }
  return result.job && result.job->input_bound ? "the input pipeline"
                                               : describe_bound(result.total, result.setup.memory);
}

std::string choices_sentence(const std::vector<Setting>& chosen, std::string_view memory_name) {
  const std::string choices = describe_choices(chosen);
  return choices.empty() ? "" : fmt::format("To fit {}: {}", memory_name, choices);
}

std::string nearest_fit_sentence(const MemoryResult& memory) {
  if (memory.needs_remat) {
    return "It fits with recomputation, which is turned off; give --remat";
  }
  const std::string least = format_size(memory.least_bytes);
  return memory.least_with.empty() || least == format_size(memory.peak_bytes)
             ? ""
             : fmt::format("At best {}: {}", least, describe_choices(memory.least_with));
}

}  // namespace tpusim
