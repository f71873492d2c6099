#include "sim/workload/xla/reader.h"

#include <algorithm>

#include "sim/config/slices.h"
#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/workload/xla/lowering.h"
#include "sim/workload/xla/passes.h"
#include "sim/workload/xla/text/scanner.h"

namespace tpusim::xla {
namespace {

constexpr size_t kMaxProgramBytes = size_t{1} << 30;

Module parse(std::string_view text) {
  Scanner start(text);
  const bool is_mlir = start.peek() == '#' || start.peek() == '"' || start.accept("module") ||
                       start.accept("func.func");
  require(
      is_mlir || text.find("ENTRY") != std::string_view::npos || start.accept("HloModule"),
      "this is neither StableHLO nor HLO text; save what jax.jit(f).lower(...).as_text() gives");
  return is_mlir ? parse_stablehlo(text) : parse_hlo(text);
}

/// Changes the program's batch. The program must have been traced with its batch multiplied by a
/// prime, so that exactly the sizes that depend on the batch have that prime as a factor. The
/// attributes `tpusim.batch` and `tpusim.batch_prime` give the two numbers.
void set_batch(Module& module, int64_t batch) {
  const int64_t prime = module.attribute("batch_prime");
  const int64_t traced = module.attribute("batch");
  const auto scaled = [&](int64_t size) {
    if (size % prime != 0) {
      return size;
    }
    const int64_t product = checked_mul(size / prime, batch);
    require(
        product % traced == 0,
        "the model cuts its batch into parts, so batch {} is not possible; give a multiple of {}",
        batch, traced);
    return product / traced;
  };
  for (ArrayType& type : module.types) {
    std::ranges::transform(type.shape, type.shape.begin(), scaled);
  }
  for (Computation& body : module.computations) {
    for (Instruction& op : body.instructions) {
      if (op.literal && !op.results.empty() && !is_floating(module.types[op.results[0]].element) &&
          std::abs(*op.literal) <= real(checked_mul(prime, traced))) {
        op.literal = real(scaled(static_cast<int64_t>(*op.literal)));
      }
    }
  }
}

/// Whether the program has a `shard_map`, inside which the shapes are those of one device.
bool has_manual_part(const Module& module) {
  return std::ranges::any_of(module.computations, [](const Computation& body) {
    return std::ranges::any_of(body.instructions, [](const Instruction& op) {
      return op.opcode == "manual_computation" || op.word == "xla.sdy.GlobalToLocalShape" ||
             op.word == "SPMDFullToShardShape";
    });
  });
}

/// The program's mesh, or nothing if it has neither collectives nor partitions. The size of the
/// largest groups of adjacent devices becomes `tp`.
std::optional<Mesh> find_mesh(const Module& module) {
  int64_t devices =
      checked_mul(module.attribute("num_partitions"), module.attribute("num_replicas"));
  std::vector<ReplicaGroups> all;
  for (const Computation& body : module.computations) {
    for (const Instruction& op : body.instructions) {
      if (op.groups || op.opcode.starts_with("collective_")) {
        const ReplicaGroups& groups = all.emplace_back(op.groups.value_or(ReplicaGroups()));
        devices = std::max(devices, checked_mul(groups.count, groups.size));
      }
    }
  }
  require(devices >= 1 && devices <= kMaxDevices, "the program has {} devices; the most is {}",
          devices, kMaxDevices);
  const bool has_partitions = module.attribute("num_partitions") > 1;
  require(!(has_partitions || module.splits_arrays) || !all.empty() || module.is_compiled ||
              has_manual_part(module),
          "the program is sharded, but XLA has not yet cut it into each device's share; save "
          "lowered.compile().as_text(), or lower it without shardings to simulate one device");
  int64_t neighbours = 1;
  for (const ReplicaGroups& groups : all) {
    require(groups.size == 0 || (groups.size > 0 && devices % groups.size == 0),
            "a group of {} devices does not divide the program's {}", groups.size, devices);
    neighbours = groups.are_neighbours && groups.size < devices ? std::max(neighbours, groups.size)
                                                                : neighbours;
  }
  return (all.empty() && !has_partitions) || devices == 1
             ? std::nullopt
             : std::optional(Mesh()
                                 .with(MeshAxis::Tensor, neighbours)
                                 .with(MeshAxis::Data, devices / neighbours));
}

/// Materialises a result with all its elements, in the type that the program gives it.
TensorId as_result(Emitter& out, const Value& result) {
  const Value value = out.plain(result);
  const Tensor tensor = out.tensor(value.tensor);
  if (element_count(tensor.shape) == 1) {
    return value.tensor;
  }
  const TensorId id = element_count(tensor.shape) == element_count(value.shape)
                          ? value.tensor
                          : out.whole(value, out.order_of(value));
  return tensor.type == value.type ? id
                                   : out.emit(Opcode::Convert, ElementwiseAttrs{}, {id},
                                              Shape(out.tensor(id).shape), value.type);
}

Graph lower_module(const Module& module, const WorkloadOptions& options) {
  require(module.entry.has_value(), "the program has no function; save the whole text");
  const Computation& entry = module.computations[module.entry.value_or(0)];
  const std::optional<Mesh> mesh = find_mesh(module);
  Emitter out;
  Values given;
  std::map<std::string, bool> is_donated;
  for (const Parameter& parameter : entry.parameters) {
    const std::string name = parameter.name.empty() || is_donated.contains(parameter.name)
                                 ? fmt::format("{}arg{}", parameter.name, given.size())
                                 : parameter.name;
    is_donated[name] = parameter.is_donated;
    given.push_back(out.given(name, module.types[parameter.array], TensorKind::Input));
  }
  std::vector<TensorId> results;
  for (const Value& result : Lowering(module, out, mesh.value_or(Mesh())).run(entry, given)) {
    out.begin("result", result.level);
    results.push_back(as_result(out, result));
  }

  Emitted program = out.finish();
  Graph& graph = program.graph;
  std::vector<Argument> arguments;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensor(id).kind == TensorKind::Input) {
      arguments.push_back({id, is_donated[graph.tensor(id).name]});
    }
  }
  schedule(program, results);
  assign_roles(program, arguments, results, options);
  tidy(graph);
  graph.mesh = mesh;
  return std::move(graph);
}

Graph import_program(std::string_view text, const WorkloadOptions& options) {
  Module module = parse(text);
  const bool scales = module.attribute("batch_prime") > 1 && module.attribute("batch") > 0;
  const int64_t batch = options.batch.value_or(module.attribute("batch"));
  if (scales) {
    set_batch(module, batch);
  }
  for (const ArrayType& type : module.types) {
    Shape shape = type.shape;
    std::ranges::replace(shape, 0, 1);
    check_shape(shape);
  }
  Graph graph = lower_module(module, options);
  graph.batch = scales ? batch : graph.batch;
  const std::vector<ShapeOption> others = given_shape_options(options);
  require(
      others.empty() && options.batch.value_or(graph.batch) == graph.batch,
      "a program has fixed shapes (its batch is {}), so {} cannot change them; lower it again with "
      "the shapes that you want",
      graph.batch, others.empty() ? "--batch" : others[0].flag);
  return graph;
}

}  // namespace

Graph read(const std::string& path, const WorkloadOptions& options) {
  const std::string text = read_text_file(path, kMaxProgramBytes);
  try {
    Graph graph = located([&] { return path; }, [&] { return import_program(text, options); });
    graph.name = file_stem(path);
    graph.is_exported = true;
    return graph;
  } catch (const TextError& error) {
    const std::string_view before = std::string_view(text).substr(0, error.offset);
    throw InputError(fmt::format("{}:{}", path, std::ranges::count(before, '\n') + 1),
                     error.problem);
  }
}

}  // namespace tpusim::xla
