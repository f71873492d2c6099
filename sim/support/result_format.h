#pragma once

namespace tpusim {

/// The format number of result.json, a file that is read back as a result, as a chip and as a
/// mapping. The number rises only when a key changes its meaning or is removed;
/// sim/studies/compare/migration.cpp then converts older results.
inline constexpr int kResultFormat = 2;

}  // namespace tpusim
