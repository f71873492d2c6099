#pragma once

namespace tpusim {

/// The format of result.json, which is read back as a result, as a chip and as a mapping. It rises
/// only when a key changes its meaning or goes away; sim/studies/compare/migration.cpp then brings
/// older results up to it.
inline constexpr int kResultFormat = 2;

}  // namespace tpusim
