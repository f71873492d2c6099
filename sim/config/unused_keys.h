// Keys that the user changed, and that have no effect.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "sim/config/chip_config.h"

namespace tpusim {

// clang-format off
/// What a chip must have, or a run must do, for some keys to have an effect.
enum class Use : uint8_t {
  DramCommands, AllBankRefresh, PerBankRefresh, SharedMemory, TimedCopies, StationaryOperand,
  OverlappedExchange, DevicesOnAChip, SeveralCores, Network, Banks, SystemBus,
  BusLatency, SkippingArrays, Lockstep, LowLeakageSram,
  Products, Convolutions, DepthwiseConvolutions, GroupsOfProducts, Experts, SparseWeights,
  MixedWidths, BFloat16Products, Float16Products, Float32Products, Int8Products, Float8Products,
  Int4Products, NarrowProducts, ProductsOfAccumulator, Float16Tensors, Transcendentals, CrossLaneWork, Gathers, Scatters,
  Update, Collectives, GradientExchange, TensorParallelism, Slices, Launch, Dispatch, KeptTensors, XlaRules, OwnCompilerMode,
};
// clang-format on
inline constexpr size_t kUses = static_cast<size_t>(Use::OwnCompilerMode) + 1;
/// The values of Use before this one are properties of the chip; the rest are properties of a run.
inline constexpr Use kFirstUseOfRun = Use::Products;

/// A warning for each key in `chip.changes` that has no effect, either because of the chip's other
/// keys or because it needs a Use in `lacking`.
std::vector<std::string> unused_key_warnings(const ChipConfig& chip, std::set<Use> lacking = {});

}  // namespace tpusim
