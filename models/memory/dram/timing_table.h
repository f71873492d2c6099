// The DRAM's timing rules, in memory clocks.
#pragma once

#include <cstdint>

#include "models/base/enum_array.h"
#include "models/memory/dram/command.h"
#include "models/memory/dram/hbm_spec.h"

namespace tpusim {

/// The part of the DRAM that two commands must share for a timing rule to apply between them.
enum class DramScope : uint8_t { Bank, Group, Channel };

using ClocksByOp = EnumArray<DramOp, int64_t, 5>;

struct TimingTable {
  explicit TimingTable(const HbmSpec& spec);

  /// From a RD or WR to the end of its data.
  [[nodiscard]] int64_t data_end(bool write) const { return (write ? cwl : cl) + burst; }

  /// The minimum number of clocks between two commands, indexed by first command, scope and second
  /// command.
  EnumArray<DramOp, EnumArray<DramScope, ClocksByOp, 3>, 5> gaps{};
  int64_t cl;
  int64_t cwl;
  int64_t burst;
  int64_t faw;
  int64_t refi;
};

}  // namespace tpusim
