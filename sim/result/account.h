// The one account of where the time goes. The same program is run again with one more part made
// ideal each time, from the outside in, and what a step saves is that part's share:
//
//   cycles as built
//     - host           the host issues kernels and moves offloaded tensors in no time
//     - interconnect   the links take none
//     - memory         nor does any transfer to or from HBM: the memory stalls
//     - on_chip        nor do VMEM's ports and banks, shared memory and the network between cores
//     - vector         nor does vector work
//     - fill_drain     nor do the arrays' loading, filling and draining
//     - launch
//     = matrix
#pragma once

#include <span>
#include <string_view>

#include "models/chip/activity.h"

namespace tpusim {

enum class Cause : uint8_t {
  Matrix,
  FillDrain,
  Vector,
  OnChip,
  Memory,
  Interconnect,
  Host,
  Launch
};
template <typename Value>
using PerCause = EnumArray<Cause, Value, 8>;
inline constexpr PerCause<std::string_view> kCauseNames{
    {"matrix", "fill_drain", "vector", "on_chip", "memory", "interconnect", "host", "launch"}};

/// The label that people read for one of kCauseNames, which are the keys of JSON and CSV.
constexpr std::string_view cause_label(std::string_view name) {
  return name == kCauseNames[Cause::Matrix] ? kUnitNames[Unit::Mxu] : name;
}

/// The account of one layer, or the sum of several.
struct Account {
  PerCause<Cycles> breakdown;
  /// Divides Cause::Memory.
  MemoryStalls memory_stalls;
  /// The part of Cause::FillDrain in which the arrays wait for their stationary operands to load.
  Cycles weight_load;
  /// The cycles that each unit would save if it alone were ideal. It is 0 for a unit that was known
  /// not to save the most.
  PerUnit<Cycles> savings;

  Account& operator+=(const Account& other);
};

/// Scales the parts so that they add up to `total`, or leaves them if all are 0. If `total` is at
/// most their sum, no part grows.
void apportion(std::span<Cycles> parts, Cycles total);

}  // namespace tpusim
