// A matmul or convolution as nested loops over three tensors, so that one tiler serves both.
#pragma once

#include <array>
#include <vector>

#include <bitset>
#include "models/memory/copy.h"
#include "sim/compiler/passes/placement.h"

namespace tpusim {

/// Which tensors a loop indexes: all three, lhs and out, rhs and out, or lhs and rhs.
enum class Role : uint8_t { Group, M, N, K };
template <typename Value>
using PerRole = EnumArray<Role, Value, 4>;
inline constexpr std::array kRoles{Role::Group, Role::M, Role::N, Role::K};

enum class Side : uint8_t { Lhs, Rhs, Out };
template <typename Value>
using PerSide = EnumArray<Side, Value, 3>;
inline constexpr std::array kSides{Side::Lhs, Side::Rhs, Side::Out};
inline constexpr std::array kInputSides{Side::Lhs, Side::Rhs};

/// The role of the loops that index one input and not the other.
constexpr Role own_role(Side input) { return input == Side::Lhs ? Role::M : Role::N; }

inline constexpr size_t kMaxAxes = 12;
/// A number for each axis of a nest.
using AxisValues = std::array<int64_t, kMaxAxes>;

struct Axis {
  enum class Kind : uint8_t {
    Plain,
    Position,  ///< Where a window stands
    Tap,       ///< A place within the window
  };
  int64_t extent = 1;
  Role role = Role::M;
  Kind kind = Kind::Plain;

  bool operator==(const Axis&) const = default;
};

/// One dimension of a tensor in memory, and the loops that index it.
struct Dimension {
  enum class Kind : uint8_t {
    Plain,     ///< By `axis`
    Grouped,   ///< By `axis` x (the extent of `inner`) + `inner`
    Windowed,  ///< By `window`, standing at `axis`, with the tap `inner`
  };
  Kind kind = Kind::Plain;
  size_t axis = 0;
  size_t inner = 0;
  Window window;
  int64_t size = 1;
  /// The dimension's size in the whole tensor, where the nest covers only a part.
  int64_t stored_size = 1;
  /// The layout stores and moves whole multiples of this.
  int64_t tile = 1;

  bool operator==(const Dimension&) const = default;
};

struct Operand {
  /// From major to minor.
  std::vector<Dimension> dims;
  int64_t element_bits = 16;
  /// The operand is a tensor in memory. If false, fused vector work produces or consumes it in
  /// VMEM.
  bool is_stored = true;
  /// Weights that no layout binds are stored tile after tile, as they are read.
  bool in_tile_order = false;
  /// How the elements are packed. A packed operand is always stored in tile order.
  Packing packing;

  /// Whether the operand has a packed format, or elements narrower than a byte.
  [[nodiscard]] bool is_packed() const { return !packing.is_plain() || element_bits < 8; }
  [[nodiscard]] Bytes bytes() const;
  bool operator==(const Operand&) const = default;
};

struct LoopNest {
  /// The axes of one role stand from outer to inner.
  std::vector<Axis> axes;
  PerSide<Operand> operands;
  /// What the arrays multiply.
  DataType type = DataType::BFloat16;
  int64_t passes = 1;
  /// The size of each of the arrays' sums.
  int64_t sum_bytes = kAccumulatorBytes;
  /// A filter's taps share folds. If not, each tap starts a fold of its own.
  bool taps_share_fold = true;
  /// The sparsity of one input, if the arrays skip that input's zeros.
  Sparsity skipped;
  /// The axes that cores cannot share, whatever their roles.
  std::bitset<kMaxAxes> unsplit;
  /// For cores in lockstep: the multiple to which a core's part of each role is padded, and whether
  /// the cores may divide k.
  PerRole<int64_t> library_tile{{1, 1, 1, 1}};
  bool splits_k = false;
  /// For a grouped matmul: the axes of the experts and of the rows.
  size_t expert_axis = 0;
  size_t row_axis = 0;

  [[nodiscard]] AxisValues extents() const;
  bool operator==(const LoopNest&) const = default;
};

/// For a matmul or a convolution. Throws InputError if it has more than kMaxAxes loops.
LoopNest make_loop_nest(const Graph& graph, const Operator& op, const Placements& placements);

}  // namespace tpusim
