#pragma once

#include <string>

#include <optional>
#include <string_view>
#include "models/base/units.h"

namespace tpusim {

using Femtojoules = Quantity<struct FemtojouleUnit>;

/// The energy of one arithmetic operation, or of one 64-bit access to a memory.
struct EnergyCosts {
  std::string process = "7 nm";
  std::string source = "Jouppi et al., ISCA 2021, table 2";
  Femtojoules int8_add{7};
  Femtojoules int8_multiply{70};
  Femtojoules bfloat16_multiply{210};
  Femtojoules float16_multiply{340};
  Femtojoules float32_add{380};
  Femtojoules float32_multiply{1'310};
  Femtojoules accumulator{8'500};
  Femtojoules vmem{14'000};
  Femtojoules hbm{350'000};
  bool low_leakage_sram = false;
};

inline constexpr double kFinestProcess = 3;
inline constexpr double kCoarsestProcess = 130;

/// Parses a process node such as "16 nm" or "16". Returns nothing unless the node is between
/// kFinestProcess and kCoarsestProcess.
std::optional<double> nanometres(std::string_view process);

}  // namespace tpusim
