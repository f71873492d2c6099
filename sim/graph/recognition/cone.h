// The operators that compute one tensor from one other, found by walking back until all paths meet:
//
//    x --+--> square --> mean --> rsqrt --+
//        |                                v
//        +-----------------------------> mul --> mul --> y
//                                     scale -----^
//
// The scale is a side input: the walk does not follow it.
#pragma once

#include <bitset>
#include <functional>
#include <initializer_list>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

class OpcodeSet {
 public:
  OpcodeSet(std::initializer_list<Opcode> opcodes = {}) {
    for (const Opcode opcode : opcodes) {
      add(opcode);
    }
  }

  void add(Opcode opcode) { bits_.set(static_cast<size_t>(opcode)); }
  [[nodiscard]] bool has(Opcode opcode) const { return bits_[static_cast<size_t>(opcode)]; }
  [[nodiscard]] bool has_any(const OpcodeSet& others) const { return (bits_ & others.bits_).any(); }
  [[nodiscard]] bool is_within(const OpcodeSet& others) const {
    return (bits_ & ~others.bits_).none();
  }
  OpcodeSet operator|(OpcodeSet others) const {
    others.bits_ |= bits_;
    return others;
  }

 private:
  std::bitset<256> bits_;
};

struct Cone {
  /// The one input that is as large as the result.
  TensorId root = -1;
  /// From the last operator back to the first.
  std::vector<size_t> ops;
  OpcodeSet opcodes;
  /// The side inputs other than scalars, from the last that is read back to the first.
  std::vector<TensorId> sides;
  std::vector<const Operator*> reductions;
};

class ConeFinder {
 public:
  explicit ConeFinder(const Graph& graph);

  [[nodiscard]] const Users& users() const { return users_; }
  [[nodiscard]] bool is_data(TensorId id) const { return is_data_[id]; }

  /// The smallest cone that ends with operator `last`, has only `allowed` opcodes, and is accepted.
  [[nodiscard]] std::optional<Cone> find(size_t last, const OpcodeSet& allowed,
                                         const std::function<bool(const Cone&)>& accepts) const;

  /// Whether no operator outside the cone reads any of its tensors but the root and the result.
  [[nodiscard]] bool is_closed(const Cone& cone) const;

 private:
  [[nodiscard]] bool is_side_input(TensorId id, int64_t elements) const;

  const Graph& graph_;
  Users users_;
  std::vector<bool> is_data_;
  /// The tensor is a reduction or a slice of data, or elementwise work on one.
  std::vector<bool> is_part_;
};

}  // namespace tpusim
