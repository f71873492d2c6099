#pragma once

#include <cstdint>
#include <functional>

#include "models/memory/dram/address_map.h"

namespace tpusim {

enum class DramOp : uint8_t { Activate, Read, Write, Precharge, Refresh };

/// An all-bank refresh covers its whole channel, so only `at.channel` has a meaning for it.
struct DramCommand {
  DramOp op = DramOp::Activate;
  int64_t clock = 0;
  DramLocation at;
};

/// Called with each channel's commands in the order of their clocks. Channels interleave in any
/// order.
using DramListener = std::function<void(const DramCommand&)>;

}  // namespace tpusim
