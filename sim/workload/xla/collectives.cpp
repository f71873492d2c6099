// Instructions that exchange arrays among devices.
#include <array>
#include <numeric>

#include "sim/workload/xla/lowering.h"
#include "sim/workload/xla/passes.h"

namespace tpusim::xla {
namespace {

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
    // A compiler for a CPU widens the operands of collectives, and a TPU's does not.
    const Value value =
        call.lowering.module.is_compiled ? call.operand(i) : call.out.widened(call.operand(i));
    const Order order = call.out.order_of(value);
    const ArrayType& type = call.type(i);
    results.push_back(
        call.out.wrap(call.out.emit(Kind, CollectiveAttrs{devices}, {call.out.whole(value, order)},
                                    permuted(type.shape, order), type.element),
                      type, order));
  }
  return results;
}

constexpr auto kCollectiveRules = std::to_array<Rule>({
    {"all_reduce", collective<Opcode::AllReduce>},
    {"cross-replica-sum", collective<Opcode::AllReduce>},
    {"all_gather", collective<Opcode::AllGather>},
    {"reduce_scatter", collective<Opcode::ReduceScatter>},
    {"all_to_all", collective<Opcode::AllToAll>},
    {"collective_permute", collective<Opcode::Permute>},
    {"collective_broadcast", collective<Opcode::Permute>},
});

}  // namespace

bool form_reduce_scatters(Graph& graph) {
  bool has_formed = false;
  const Users users(graph);
  for (Operator& op : graph.operators) {
    Tensor& sums = graph.tensor(op.result());
    if (op.opcode != Opcode::AllReduce || users.of(op.result()).size() != 1 || sums.is_output) {
      continue;
    }
    Operator& reader = graph.operators[users.of(op.result())[0]];
    const Shape& part = graph.tensor(reader.result()).shape;
    const bool is_slice = reader.opcode == Opcode::Slice ||
                          (reader.opcode == Opcode::GatherWindows &&
                           element_count(graph.tensor(reader.inputs[1]).shape) == 1);
    if (is_slice && element_count(part) * op.as<CollectiveAttrs>().among.devices() ==
                        element_count(sums.shape)) {
      op.opcode = Opcode::ReduceScatter;
      sums.shape = part;
      reader = {reader.name, Opcode::Reshape, MovementAttrs{}, {op.result()}, reader.results};
      has_formed = true;
    }
  }
  return has_formed;
}

std::span<const Rule> collective_rules() { return kCollectiveRules; }

}  // namespace tpusim::xla
