// Sharded programs. One that XLA has partitioned has one device's shapes throughout. Before that,
// only the inside of a `shard_map` has them, and the text gives every other array its global shape:
//
//   argument --> [ shard_map ] --> elementwise work --> [ shard_map ] --> result
//    global         one device          global             one device     global
//
// An array outside `shard_map` is lowered as one device's share of it. Elementwise work on arrays
// that are sharded alike needs no communication, so it is done on the shares. XLA's partitioner
// decides how any other work is divided, so such a program is refused.
#pragma once

#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {

/// What is known of an array outside `shard_map`, in common to all the Values that stand for it.
struct GlobalArray {
  std::optional<Sharding> sharding;
  /// One device's share. An argument has none until its first use decides the shape.
  std::optional<Value> share;
};

/// The program's mesh, or nothing if it runs on one device. The size of the largest groups of
/// adjacent devices becomes `tp`.
std::optional<Mesh> find_mesh(const Module& module);

/// Whether the program has global shapes outside its `shard_map`s. Throws InputError if it has
/// global shapes and no `shard_map`.
bool has_global_shapes(const Module& module);

// The functions below are for a program that has global shapes. They throw InputError if only XLA's
// partitioner could tell one device's share.

Value global_argument(Value argument, const std::optional<Sharding>& sharding);
/// Lowers an instruction that has a global operand. `opcode` is set if it is elementwise.
Value lower_outside_shard_map(Call& call, std::optional<Opcode> opcode);
/// One device's share of a result of the program.
Value share_of_result(Emitter& out, const Value& result, const std::optional<Sharding>& sharding);

}  // namespace tpusim::xla
