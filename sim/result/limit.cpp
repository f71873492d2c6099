#include "sim/result/limit.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sim/support/terminal/figures.h"

namespace tpusim {
namespace {

struct BoundWords {
  std::string_view bound;
  std::string_view part;
  std::string_view saves;
};

constexpr auto kBoundWords = std::to_array<BoundWords>({
    {kUnitNames[Unit::Mxu], "the MXUs", "ideal ones save"},
    {kUnitNames[Unit::Vector], "the vector unit", "an ideal one saves"},
    {kUnitNames[Unit::Hbm], "", "ideal memory saves"},
    {kUnitNames[Unit::Link], "the links", "ideal ones save"},
    {kUnitNames[Unit::OnChip], "on-chip memory", "an ideal one saves"},
    {kUnitNames[Unit::Host], "the host", "an ideal one saves"},
    {kCauseNames[Cause::Launch], "the launch", "an instant one saves"},
});

const BoundWords* words_for(const Cost& cost) {
  const auto* words = std::ranges::find(kBoundWords, cost.bound, &BoundWords::bound);
  return words == kBoundWords.end() ? nullptr : words;
}

}  // namespace

std::string describe_bound(const Cost& cost, std::string_view memory) {
  if (cost.bound == kUnitNames[Unit::Hbm]) {
    const MemoryStalls& stalls = cost.memory_stalls;
    return fmt::format("{} {}", memory,
                       stalls.latency > stalls.bandwidth ? "latency" : "bandwidth");
  }
  const BoundWords* words = words_for(cost);
  return std::string(words == nullptr ? "no one part" : words->part);
}

std::string limit_sentence(const Result& result) {
  const Cost& total = result.total;
  if (total.cycles == Cycles(0)) {
    return "Limited by nothing, since there is no work to do.";
  }
  const auto share = [&](Cycles part) { return format_percent(part.real() / total.cycles.real()); };
  std::string limit = describe_bound(total, result.setup.memory);
  const std::optional<JobEstimate>& job = result.job;
  const bool waits_for_input = job && job->input_bound;
  if (waits_for_input) {
    limit = fmt::format("the input pipeline: a fast one saves {}",
                        format_percent(1 - job->input_rate.value() / job->needed_input_rate));
  } else if (const BoundWords* words = words_for(total)) {
    limit += fmt::format(": {} {}", words->saves, share(total.bound_saving));
  }
  return fmt::format("Limited by {}. Memory stalls take {}{}.", limit,
                     share(total.breakdown[Cause::Memory]), waits_for_input ? " of a step" : "");
}

}  // namespace tpusim
