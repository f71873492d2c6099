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
  DramCommands, AllBankRefresh, PerBankRefresh, SharedMemory, StationaryOperand,
  SerialSteps, OverlappedExchange, DevicesOnAChip,
  Products, Convolutions, DepthwiseConvolutions, GroupsOfProducts, Experts, SparseWeights,
  MixedWidths, BFloat16Products, Float16Products, Float32Products, Int8Products, Float8Products,
  Int4Products, NarrowProducts, Float16Tensors, Transcendentals, CrossLaneWork, Gathers, Scatters,
  LayerNorms, Collectives, GradientExchange, TensorParallelism, Slices, XlaRules, OwnCompilerMode,
};
// clang-format on
inline constexpr size_t kUses = static_cast<size_t>(Use::OwnCompilerMode) + 1;
/// The uses before this one are parts of the chip.
inline constexpr Use kFirstUseOfRun = Use::Products;

/// A warning for each of `chip.changes` that the chip's other keys leave without effect, or that
/// needs one of the uses that the run lacks.
std::vector<std::string> unused_key_warnings(const ChipConfig& chip, std::set<Use> lacking = {});

}  // namespace tpusim
