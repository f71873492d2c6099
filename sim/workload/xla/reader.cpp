#include "sim/workload/xla/reader.h"

#include <algorithm>

#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "sim/workload/xla/argument_names.h"
#include "sim/workload/xla/cpu_rewrites.h"
#include "sim/workload/xla/lowering.h"
#include "sim/workload/xla/migration.h"
#include "sim/workload/xla/passes.h"
#include "sim/workload/xla/sharding.h"
#include "sim/workload/xla/sizes.h"

namespace tpusim::xla {
namespace {

constexpr size_t kMaxProgramBytes = size_t{1} << 30;

/// Whether a result needs memory of its own: because its tensor has been overwritten, or because it
/// rearranges an argument, which no operator could then write in the result's order.
bool needs_copy(Emitter& out, const Value& value) {
  if (out.version(value.tensor) != 0) {
    return value.version != out.version(value.tensor);
  }
  const Tensor& stored = out.tensor(out.storage(value.tensor));
  return stored.kind == TensorKind::Input && stored.type == value.type && !stored.layout &&
         element_count(stored.shape) == element_count(value.shape) &&
         (out.storage(value.tensor) != value.tensor || stored.shape != value.shape ||
          value.version != 0 || out.order_of(value) != identity_order(value.shape.size()));
}

/// Materialises a result with all its elements, in the type that the program gives it.
TensorId as_result(Emitter& out, const Value& result) {
  const Value value = out.plain(result);
  const Tensor tensor = out.tensor(value.tensor);
  if (element_count(tensor.shape) == 1) {
    return value.tensor;
  }
  if (needs_copy(out, value)) {
    return as_result(out, out.copy(value, identity_order(value.shape.size())));
  }
  const TensorId id = element_count(tensor.shape) == element_count(value.shape)
                          ? value.tensor
                          : out.whole(value, out.order_of(value));
  return tensor.type == value.type ? id
                                   : out.emit(Opcode::Convert, ElementwiseAttrs{}, {id},
                                              Shape(out.tensor(id).shape), value.type);
}

/// jax.export wraps a function with symbolic sizes in another, and leaves the names of the
/// arguments on the inner one.
void name_wrapped_arguments(Module& module) {
  Computation& entry = module.computations[module.entry.value_or(0)];
  std::map<ArrayId, std::string> names;
  for (const Instruction& op : entry.instructions) {
    if (op.opcode == "call" && op.regions.size() == 1) {
      const Computation& inner = module.computations[op.regions[0]];
      for (size_t at = 0; at < std::min(op.operands.size(), inner.parameters.size()); ++at) {
        names.emplace(op.operands[at], inner.parameters[at].name);
      }
    }
  }
  for (Parameter& parameter : entry.parameters) {
    parameter.name = parameter.name.empty() ? names[parameter.array] : parameter.name;
  }
}

/// Reads the comments at the top of the text, such as "// tpusim.inputs: batch['image']".
Declarations read_declarations(std::string_view text) {
  Declarations declared;
  for (text = trim(text); text.starts_with("//");) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      declared.add(trim(line.substr(2, colon - 2)), line.substr(colon + 1));
    }
    text = trim(text.substr(line.size()));
  }
  return declared;
}

Graph lower_module(const Module& module, const Declarations& declared,
                   const WorkloadOptions& options) {
  const Computation& entry = module.computations[module.entry.value_or(0)];
  const std::optional<Mesh> mesh = find_mesh(module);
  const bool is_global = has_global_shapes(module);
  Emitter out;
  Values given;
  std::map<std::string, const Parameter*> by_name;
  for (const Parameter& parameter : entry.parameters) {
    const std::string name = parameter.name.empty() || by_name.contains(parameter.name)
                                 ? fmt::format("{}arg{}", parameter.name, given.size())
                                 : parameter.name;
    by_name[name] = &parameter;
    const Value value = out.given(name, module.types[parameter.array], TensorKind::Input);
    given.push_back(is_global ? global_argument(value, parameter.sharding) : value);
    if (parameter.is_donated) {
      out.allow_writes(value.tensor);
    }
  }
  std::vector<TensorId> results;
  for (const Value& result : Lowering(module, out, mesh.value_or(Mesh())).run(entry, given)) {
    out.begin({.name = "result", .level = result.level});
    const auto stated = entry.result_shardings.find(results.size());
    const auto sharding =
        stated == entry.result_shardings.end() ? std::nullopt : std::optional(stated->second);
    results.push_back(as_result(out, is_global ? share_of_result(out, result, sharding) : result));
  }

  Emitted program = out.finish();
  Graph& graph = program.graph;
  std::vector<Argument> arguments;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (Tensor& tensor = graph.tensor(id); tensor.kind == TensorKind::Input) {
      const Parameter* parameter = by_name[tensor.name];
      tensor.is_prefetched = parameter != nullptr && parameter->is_prefetched;
      arguments.push_back({id, parameter != nullptr && parameter->is_donated,
                           take_declared_role(tensor, declared)});
    }
  }
  schedule(program, results);
  if (form_reduce_scatters(graph)) {
    schedule(program, results);
  }
  assign_roles(program, arguments, results, options);
  tidy(graph);
  graph.mesh = mesh;
  return std::move(graph);
}

Graph import_program(std::string_view text, const WorkloadOptions& options) {
  Module module = parse(text);
  require(module.entry.has_value(), "the program has no function; save the whole text");
  check_cpu_rewrites(module);
  name_wrapped_arguments(module);
  const Declarations declared = read_declarations(text);
  WorkloadOptions unused = options;
  for (const std::string& traced : declared.of("batch")) {
    unused.batch = options.batch.value_or(parse_integer(traced, "tpusim.batch", 1));
  }
  const std::optional<int64_t> migrated = migrate_format_1(module, options.batch);
  const std::optional<int64_t> batch = fix_sizes(module, unused);
  for (const ArrayType& type : module.types) {
    Shape shape = type.shape;
    // A function that is never called keeps its symbolic sizes.
    std::ranges::replace_if(
        shape, [](int64_t size) { return size < 1; }, 1);
    check_shape(shape);
  }
  Graph graph = lower_module(module, declared, options);
  graph.batch = batch.value_or(migrated.value_or(graph.batch));
  const std::vector<ShapeOption> others = given_shape_options(unused);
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
