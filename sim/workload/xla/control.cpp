// Calls, loops, branches, collectives, and the instructions that only annotate.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

/// Returns the first operands unchanged, one for each result.
Values pass_on(Call& call) {
  call.operands.resize(std::min(call.operands.size(), call.op.results.size()));
  return call.operands;
}

Values uninitialized(Call& call) {
  Values results;
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    results.push_back(call.out.uniform(call.type(i)));
  }
  return results;
}

int highest_level(const Values& values) {
  return values.empty() ? 0 : std::ranges::max_element(values, {}, &Value::level)->level;
}

/// An optimization barrier. Operators after the barrier may neither start before it nor reuse
/// results from before it. This keeps a recomputation in the backward pass from being optimized
/// away.
Values barrier(Call& call) {
  const int level = highest_level(call.operands);
  for (Value& value : call.operands) {
    value.level = level;
  }
  call.out.stop_reuse();
  return call.operands;
}

Values run_inside(Call& call, const Computation& body, const Values& arguments) {
  Lowering& lowering = call.lowering;
  const Lowering::Context outer = std::exchange(lowering.context, lowering.inside(call.op));
  if (call.op.opcode == "fusion") {
    lowering.context = outer;
    lowering.context.is_fused = true;
  }
  Values results = lowering.run(body, arguments);
  lowering.context = outer;
  return results;
}

Values call_function(Call& call) { return run_inside(call, call.region(0), call.operands); }

/// Unrolls a while loop. Work that is the same in every iteration is done once, since XLA hoists
/// it.
Values loop(Call& call) {
  Lowering& lowering = call.lowering;
  const Lowering::Context outer = lowering.context;
  Lowering::Context inner = lowering.inside(call.op);
  inner.is_in_loop = true;
  Values carried = call.operands;
  Values before;
  call.out.stop_reuse();
  for (int64_t iteration = 0;; ++iteration) {
    inner.level = std::max(inner.level, highest_level(carried));
    lowering.context = inner;
    lowering.context.path += fmt::format("loop.{}/", iteration);
    const Values goes_on = lowering.run(call.region(0), carried);
    require(
        goes_on.size() == 1 && goes_on[0].known,
        "the number of iterations depends on the data; use a counted loop, such as lax.scan, or "
        "lax.fori_loop with fixed bounds");
    if (goes_on[0].known == 0) {
      break;
    }
    before = std::exchange(carried, lowering.run(call.region(1), carried));
    for (const Value& value : carried) {
      call.out.carry(value.tensor);
    }
  }
  for (size_t i = 0; i < std::min(before.size(), carried.size()); ++i) {
    call.out.end_loop(before[i].tensor, carried[i].tensor);
  }
  call.out.stop_reuse();
  lowering.context = outer;
  return carried;
}

Values conditional(Call& call) {
  const Value& choice = call.operand(0);
  const size_t last = std::max<size_t>(call.op.regions.size(), 1) - 1;
  size_t branch = 0;
  if (choice.known) {
    const double index = choice.type == DataType::Bool ? 1 - *choice.known : *choice.known;
    branch =
        index >= 0 && index < real(static_cast<int64_t>(last)) ? static_cast<size_t>(index) : last;
  } else {
    call.out.warn("a branch depends on the data, so its longest alternative is simulated");
    const auto longest = std::ranges::max_element(call.op.regions, {}, [&](size_t region) {
      return call.lowering.work.of_computation(region);
    });
    branch = static_cast<size_t>(longest - call.op.regions.begin());
  }
  Values arguments;
  for (size_t index = 0, next = 1; index <= branch; ++index) {
    arguments.clear();
    while (arguments.size() < call.region(index).parameters.size()) {
      arguments.push_back(call.operand(next++));
    }
  }
  return run_inside(call, call.region(branch), arguments);
}

/// One device's shard of an array. If the array is an argument, the device holds only the shard.
Value local_part(Emitter& out, const Value& value, const ArrayType& type) {
  if (value.shape == type.shape) {
    return value;
  }
  const Tensor tensor = out.tensor(value.tensor);
  if (tensor.kind == TensorKind::Input && tensor.shape == value.shape) {
    Value part = out.given(tensor.name, type, TensorKind::Input);
    out.tensor(value.tensor).kind = TensorKind::Constant;
    return part;
  }
  const Order order = out.order_of(value);
  return out.wrap(out.emit(Opcode::Slice, MovementAttrs{}, {out.whole(value, order)},
                           permuted(type.shape, order), tensor.type),
                  type, order);
}

Values to_local(Call& call) {
  Values parts;
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    parts.push_back(local_part(call.out, call.operand(i), call.type(i)));
  }
  return parts;
}

Values manual_computation(Call& call) {
  Values parts;
  for (const Parameter& parameter : call.region(0).parameters) {
    parts.push_back(local_part(call.out, call.operand(parts.size()),
                               call.lowering.module.types[parameter.array]));
  }
  return run_inside(call, call.region(0), parts);
}

/// The devices that take part in a collective. Groups of adjacent devices lie along the mesh's `tp`
/// axis, and other groups along `dp`.
Mesh among(const Call& call) {
  const Mesh& mesh = call.lowering.mesh;
  const ReplicaGroups groups = call.op.groups.value_or(ReplicaGroups());
  const int64_t size = groups.size == 0 ? mesh.devices() : groups.size;
  const MeshAxis first = groups.are_neighbours ? MeshAxis::Tensor : MeshAxis::Data;
  const int64_t along = std::gcd(size, mesh[first]);
  return Mesh()
      .with(first, along)
      .with(groups.are_neighbours ? MeshAxis::Data : MeshAxis::Tensor, size / along);
}

template <Opcode Kind>
Values collective(Call& call) {
  const Mesh devices = among(call);
  if (devices.devices() == 1) {
    return pass_on(call);
  }
  Values results;
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    const Order order = call.out.order_of(call.operand(i));
    const ArrayType& type = call.type(i);
    results.push_back(call.out.wrap(
        call.out.emit(Kind, CollectiveAttrs{devices}, {call.out.whole(call.operand(i), order)},
                      permuted(type.shape, order), type.element),
        type, order));
  }
  return results;
}

constexpr auto kControlRules = std::to_array<Rule>({
    {"call", call_function, true},
    {"fusion", call_function, true},
    {"async", call_function, true},
    {"while", loop, true},
    {"conditional", conditional, true},
    {"opt_barrier", barrier, true},
    {"all_reduce", collective<Opcode::AllReduce>},
    {"all_gather", collective<Opcode::AllGather>},
    {"reduce_scatter", collective<Opcode::ReduceScatter>},
    {"all_to_all", collective<Opcode::AllToAll>},
    {"collective_permute", collective<Opcode::Permute>},
    {"collective_broadcast", collective<Opcode::Permute>},
    {"manual_computation", manual_computation},
    {"xla.sdy.GlobalToLocalShape", to_local},
    {"SPMDFullToShardShape", to_local},
    {"xla.sdy.LocalToGlobalShape", pass_on},
    {"SPMDShardToFullShape", pass_on},
    {"tuple", pass_on, true},
    {"get_tuple_element", pass_on, true},
    {"copy", pass_on, true},
    {"add_dependency", pass_on, true},
    {"sharding_constraint", pass_on, true},
    {"Sharding", pass_on, true},
    {"xla.sdy.FuncResultSharding", pass_on, true},
    {"LayoutConstraint", pass_on, true},
    {"annotate_device_placement", pass_on, true},
    {"AssumeGatherIndicesInBound", pass_on},
    {"X64Combine", pass_on},
    {"X64SplitLow", pass_on},
    {"X64SplitHigh", pass_on},
    {"AllocateBuffer", uninitialized},
    {"after_all", uninitialized},
    {"create_token", uninitialized},
    {"partition_id", uninitialized},
    {"replica_id", uninitialized},
});

}  // namespace

std::span<const Rule> control_rules() { return kControlRules; }

}  // namespace tpusim::xla
