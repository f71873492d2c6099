// An estimate of dynamic energy, from counts of activity.
#pragma once

#include <string_view>

#include "models/chip/accesses.h"
#include "sim/result/area.h"

namespace tpusim {

enum class Component : uint8_t { Mxu, Vector, Accumulators, Vmem, Noc, Hbm };
template <typename Value>
using PerComponent = EnumArray<Component, Value, 6>;
inline constexpr PerComponent<std::string_view> kComponentNames{
    {"mxu", "vector", "accumulators", "vmem", "noc", "hbm"}};

PerComponent<double> estimate_joules(const Accesses& counts, const ChipConfig& chip,
                                     const Die& die);

}  // namespace tpusim
