#include "sim/result/limit.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "sim/support/terminal/figures.h"

namespace tpusim {
namespace {

enum class Part : uint8_t { Arrays, Vector, Memory, Links, Launch };

struct WaitKind {
  Part part;
  std::string_view unit;
  std::string_view description;
};

constexpr PerWait<WaitKind> kWaitKinds{{{
    {Part::Arrays, kUnitNames[Unit::Mxu], "the MXUs"},
    {Part::Arrays, kUnitNames[Unit::Mxu], "the MXUs' fill and drain"},
    {Part::Vector, kUnitNames[Unit::Vector], "the vector unit"},
    {Part::Memory, kUnitNames[Unit::Hbm], "HBM bandwidth"},
    {Part::Memory, kUnitNames[Unit::Hbm], "HBM latency"},
    {Part::Memory, kUnitNames[Unit::OnChip], "copies between on-chip memories"},
    {Part::Links, kUnitNames[Unit::Link], "the links between chips"},
    {Part::Launch, kCauseNames[Cause::Launch], "the program's launch"},
}}};

}  // namespace

Limit find_limit(const PerWait<Cycles>& critical_path) {
  const auto& waits = critical_path.values;
  EnumArray<Part, Cycles, 5> parts;
  for (size_t wait = 0; wait < waits.size(); ++wait) {
    parts[kWaitKinds.values[wait].part] += waits[wait];
  }
  const auto weight = [&](const WaitKind& kind) {
    return std::pair(parts[kind.part], waits[&kind - kWaitKinds.values.data()]);
  };
  const WaitKind& most = *std::ranges::max_element(kWaitKinds.values, {}, weight);
  const Cycles all = std::accumulate(waits.begin(), waits.end(), Cycles(0));
  return {most.unit, most.description, all > Cycles(0) ? parts[most.part].real() / all.real() : 0};
}

std::string Limit::cause(std::string_view memory) const {
  return description.starts_with("HBM") ? fmt::format("{}{}", memory, description.substr(3))
                                        : std::string(description);
}

std::string Limit::sentence(std::string_view memory) const {
  return share > 0 ? fmt::format("Limited by {}, with {} of the critical path.", cause(memory),
                                 format_percent(share))
                   : "Limited by nothing, since there is no work to do.";
}

}  // namespace tpusim
