#pragma once

#include <cstdint>

namespace tpusim {

/// How sure fast-forward must be before it skips.
struct SkipPolicy {
  enum class Pauses : uint8_t { Never, IfHbmHasTime, Always };

  /// Two stretches agree if their times are within this ratio.
  double tolerance;
  /// The DRAM refreshes that a sample spans, so that one more or less does not decide its time.
  double refreshes_in_window;
  /// The least steps in a window of a launch that is the whole run, and so has no others to even
  /// out its error. They fall with the square of the launch's share of the run.
  double steps_of_whole_run;
  /// The share of their work by which blocks may differ, and still stand for each other.
  double difference_of_blocks;
  /// Blocks are steady once the standard error of their mean time is within this share of it.
  double error_of_blocks;
  /// Two blocks whose launches differ by more than this may agree in their sums by chance, so the
  /// sample then takes more blocks.
  double unevenness_of_two;
  /// When a loop is skipped beside a collective.
  Pauses pauses;
};

/// For a chip on which no transfers contend, so that steady stretches take exactly the same time.
inline constexpr SkipPolicy kExactSkips{1e-12, 0, 2000, 0, 0, 0.005, SkipPolicy::Pauses::Never};
inline constexpr SkipPolicy kCarefulSkips{
    0.001, 16, 2000, 0.01, 0.001, 0.005, SkipPolicy::Pauses::IfHbmHasTime};
inline constexpr SkipPolicy kCoarseSkips{0.02, 2, 50, 0.03, 0.01, 0.1, SkipPolicy::Pauses::Always};

}  // namespace tpusim
