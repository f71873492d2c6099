#include "sim/workload/xla/sharding.h"

#include <algorithm>
#include <array>

#include "sim/config/slices.h"
#include "sim/support/error.h"

namespace tpusim::xla {
namespace {

/// Every device does the work on an array this small, such as a random key, for itself.
constexpr int64_t kMaxReplicatedElements = 16;

void require_partitioned(bool condition, std::string_view reason) {
  require(condition,
          "the program is sharded, and {}, so only XLA can cut it into each device's share; save "
          "Path(\"step.hlo\").write_text(lowered.compile().as_text()), or lower it without "
          "shardings to simulate one device",
          reason);
}

constexpr std::string_view kWorkOutside = "has work outside shard_map";
constexpr std::string_view kResharded = "changes an array's sharding outside shard_map";
constexpr std::string_view kPartlyManual = "has a shard_map over only some axes of its mesh";

bool is_collective(const Instruction& op) {
  return op.groups || op.opcode.starts_with("collective_");
}

bool enters_shard_map(const Instruction& op) {
  return op.opcode == "manual_computation" || op.word == "xla.sdy.GlobalToLocalShape" ||
         op.word == "SPMDFullToShardShape";
}

std::optional<Sharding> sharding_at(const std::vector<Sharding>& all, size_t index) {
  return index < all.size() ? std::optional(all[index]) : std::nullopt;
}

void constrain(GlobalArray& array, const std::optional<Sharding>& sharding) {
  require_partitioned(!array.sharding || !sharding || array.sharding == sharding, kResharded);
  array.sharding = array.sharding ? array.sharding : sharding;
}

bool is_computed(Emitter& out, const Value& value) {
  return out.tensor(value.tensor).kind == TensorKind::Activation &&
         out.stored_elements(value) > kMaxReplicatedElements;
}

/// One device's share of an array. If the array is an argument, the device holds only the share.
Value share_of(Emitter& out, const Value& value, const Shape& shape,
               const std::optional<Sharding>& sharding) {
  if (!value.global) {
    const Value whole = out.plain(value);
    require_partitioned(!is_computed(out, whole), kWorkOutside);
    return whole.shape == shape ? whole : resized(out, Opcode::Slice, whole, {shape, whole.type});
  }
  GlobalArray& array = *value.global;
  constrain(array, sharding);
  if (!array.share) {
    require(std::ranges::equal(shape, value.shape, std::less_equal{}) && element_count(shape) > 0,
            "{} is not a share of {}", format_shape(shape), format_shape(value.shape));
    out.tensor(value.tensor).shape = shape;
    array.share = out.wrap(value.tensor, {shape, value.type}, identity_order(shape.size()));
    array.share->level = 0;
  }
  require_partitioned(array.share->shape == shape, kResharded);
  Value share = *array.share;
  share.level = std::max(share.level, value.level);
  return share;
}

Value as_global(const Value& share, const Shape& shape, const std::optional<Sharding>& sharding) {
  Value value = share;
  if (share.shape != shape || element_count(shape) > kMaxReplicatedElements) {
    value.global = std::make_shared<GlobalArray>(GlobalArray{sharding, share});
  }
  return value;
}

Values enter(Call& call, const ArrayIds& parts) {
  const Module& module = call.lowering.module;
  require_partitioned(!call.op.numbers.contains(Key::ManualDevices) ||
                          element_count(call.op.list(Key::ManualDevices)) >= module.devices_named,
                      kPartlyManual);
  if (call.lowering.mesh.devices() == 1) {
    return call.operands;
  }
  Values shares;
  for (const ArrayId id : parts) {
    const size_t i = shares.size();
    shares.push_back(share_of(call.out, call.operand(i), module.types[id].shape,
                              sharding_at(call.op.operand_shardings, i)));
  }
  return shares;
}

Values leave(Call& call, Values shares) {
  for (size_t i = 0; i < shares.size() && call.lowering.mesh.devices() > 1; ++i) {
    shares[i] = as_global(call.out.plain(shares[i]), call.type(i).shape,
                          sharding_at(call.op.result_shardings, i));
  }
  return shares;
}

Values to_local(Call& call) {
  // GSPMD gives a shard_map over only some axes a sharding that is partly "manual".
  require_partitioned(
      call.op.result_shardings.empty() ||
          call.op.result_shardings[0].find("last_tile_dims={manual") == std::string::npos,
      kPartlyManual);
  return enter(call, call.op.results);
}

Values to_global(Call& call) { return leave(call, call.operands); }

Values manual_computation(Call& call) {
  ArrayIds parts;
  for (const Parameter& parameter : call.region(0).parameters) {
    parts.push_back(parameter.array);
  }
  return leave(call, run_inside(call, call.region(0), enter(call, parts)));
}

Values sharding_constraint(Call& call) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    if (call.operands[i].global) {
      constrain(*call.operands[i].global, sharding_at(call.op.result_shardings, i));
    }
  }
  return pass_on(call);
}

constexpr auto kShardingRules = std::to_array<Rule>({
    {"manual_computation", manual_computation, Takes::Globals},
    {"xla.sdy.GlobalToLocalShape", to_local, Takes::Globals},
    {"SPMDFullToShardShape", to_local, Takes::Globals},
    {"xla.sdy.LocalToGlobalShape", to_global},
    {"SPMDShardToFullShape", to_global},
    {"sharding_constraint", sharding_constraint, Takes::Globals},
    {"reshard", sharding_constraint, Takes::Globals},
    {"Sharding", sharding_constraint, Takes::Globals},
    {"xla.sdy.FuncResultSharding", sharding_constraint, Takes::Globals},
});

}  // namespace

std::span<const Rule> sharding_rules() { return kShardingRules; }

std::optional<Mesh> find_mesh(const Module& module) {
  int64_t devices = std::max(module.devices_named, checked_mul(module.attribute("num_partitions"),
                                                               module.attribute("num_replicas")));
  std::vector<ReplicaGroups> all;
  for (const Computation& body : module.computations) {
    for (const Instruction& op : body.instructions) {
      if (is_collective(op)) {
        const ReplicaGroups& groups = all.emplace_back(op.groups.value_or(ReplicaGroups()));
        devices = std::max(devices, checked_mul(groups.count, groups.size));
      }
    }
  }
  require(devices <= kMaxDevices, "the program has {} devices; the most is {}", devices,
          kMaxDevices);
  int64_t neighbours = 1;
  for (const ReplicaGroups& groups : all) {
    require(groups.size == 0 || (groups.size > 0 && devices % groups.size == 0),
            "a group of {} devices does not divide the program's {}", groups.size, devices);
    neighbours = groups.are_neighbours && groups.size < devices ? std::max(neighbours, groups.size)
                                                                : neighbours;
  }
  const bool is_sharded =
      !all.empty() || module.attribute("num_partitions") > 1 || module.splits_arrays;
  return !is_sharded || devices == 1
             ? std::nullopt
             : std::optional(Mesh()
                                 .with(MeshAxis::Tensor, neighbours)
                                 .with(MeshAxis::Data, devices / neighbours));
}

bool has_global_shapes(const Module& module) {
  if (module.find(enters_shard_map) != nullptr) {
    return find_mesh(module).has_value();
  }
  // The partitioner adds the collectives, and renames the entry.
  const bool is_partitioned =
      module.is_compiled || module.find(is_collective) != nullptr ||
      module.computations[module.entry.value_or(0)].name.find("_spmd") != std::string::npos;
  require_partitioned(
      is_partitioned || !(module.splits_arrays || module.attribute("num_partitions") > 1),
      "has no shard_map");
  return false;
}

Value global_argument(Value argument, const std::optional<Sharding>& sharding) {
  const int64_t elements = element_count(argument.shape);
  if (elements > kMaxReplicatedElements || (elements > 1 && !sharding.value_or("").empty())) {
    argument.global = std::make_shared<GlobalArray>(GlobalArray{sharding});
  }
  return argument;
}

Value lower_outside_shard_map(Call& call, std::optional<Opcode> opcode) {
  const auto known = std::ranges::find_if(
      call.operands, [](const Value& value) { return value.global && value.global->share; });
  require_partitioned(opcode && known != call.operands.end(), kWorkOutside);
  const GlobalArray like = *known->global;
  const Shape shape = like.share.value_or(Value()).shape;
  for (Value& operand : call.operands) {
    if (!operand.shape.empty()) {
      operand = share_of(call.out, operand, shape, like.sharding);
    }
  }
  return as_global(lower_elementwise(call, opcode.value_or(Opcode::Copy)), call.type().shape,
                   like.sharding);
}

Value share_of_result(Emitter& out, const Value& result, const std::optional<Sharding>& sharding) {
  const bool is_unused = result.global && !result.global->share;
  require_partitioned(!is_unused || result.global->sharding.value_or("").empty(),
                      "returns a sharded argument that no shard_map takes");
  return share_of(
      out, result,
      result.global && result.global->share ? result.global->share->shape : result.shape, sharding);
}

}  // namespace tpusim::xla
