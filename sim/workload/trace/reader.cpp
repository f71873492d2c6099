// Walks a trace's layers, expanding blocks and repeats. docs/reference/traces.md describes the
// format.
#include "sim/workload/trace/reader.h"

#include <algorithm>
#include <array>

#include "sim/graph/builder.h"
#include "sim/support/files.h"
#include "sim/workload/explicit/format.h"
#include "sim/workload/trace/scope.h"
#include "sim/workload/trace/steps.h"

namespace tpusim::trace {
namespace {

constexpr int64_t kFormat = 1;
constexpr int kMaxNesting = 32;
/// The most layers, blocks, tensors and variables that a trace may have once every repeat is
/// expanded.
constexpr int64_t kMaxItems = 200'000;
constexpr size_t kMaxNameLength = 1000;

constexpr auto kTensorSections =
    std::to_array<std::pair<std::string_view, TensorKind>>({{"inputs", TensorKind::Input},
                                                            {"parameters", TensorKind::Parameter},
                                                            {"constants", TensorKind::Constant}});

class TraceReader {
 public:
  TraceReader(const YamlNode& root, const std::string& file, const WorkloadOptions& options)
      : root_(root),
        steps_(root),
        trace_{file, GraphBuilder()},
        options_(given_shape_options(options)) {
    const YamlNode* name = root.find("name");
    own_batch_ = root.find("batch") == nullptr ? 1 : root.at("batch").integer(1);
    batch_ = options.batch.value_or(own_batch_);
    trace_.builder = GraphBuilder(name == nullptr ? file_stem(file) : name->text(), batch_);
    trace_.type = data_type(root.find("type"), trace_.type);
    top_.variables = {{"batch", batch_}};
  }

  Graph read() {
    define_top_variables(section(root_, "vars"), options_, top_);
    run_tensors_and_layers(root_, top_);
    if (batch_ != own_batch_) {
      options_.push_back({"--batch", "batch", batch_});
    }
    check_options_were_used(trace_, options_);
    const int64_t tokens = count_tokens();
    Graph graph = trace_.at(root_, [&] { return trace_.builder.finish(); });
    graph.tokens = tokens;
    graph.has_open_types = root_.find("type") == nullptr &&
                           std::ranges::all_of(graph.tensors, [](const Tensor& tensor) {
                             return tensor.type == DataType::BFloat16 || !is_floating(tensor.type);
                           });
    return graph;
  }

 private:
  [[nodiscard]] int64_t count_tokens() const {
    const YamlNode* node = root_.find("tokens");
    const int64_t tokens = node == nullptr ? 0 : top_.integer(*node);
    if (tokens < 0) {
      node->fail("give the tokens of one run, from 0 up, such as 'batch * seq'");
    }
    return tokens;
  }

  void count_item(const YamlNode& node) {
    if (++items_ > kMaxItems) {
      node.fail(fmt::format(
          "the trace expands to more than {} layers, tensors and variables; lower its repeats",
          kMaxItems));
    }
  }

  void declare_tensor(const YamlNode& entry, TensorKind kind, Scope& scope) {
    count_item(entry);
    if (entry.is_map()) {
      entry.check_keys({"shape", "type"});
    }
    const LayerKeys keys{&entry, "shape"};
    const TensorId id = trace_.at(entry, [&] {
      return trace_.builder.add_tensor({scope.prefix + entry.key(),
                                        scope.integers(keys.at("shape")),
                                        data_type(keys.find("type"), trace_.type), kind});
    });
    scope.name_tensor(entry.key(), id);
    if (!scope.current && kind == TensorKind::Input) {
      scope.current = id;
    }
  }

  void run_body(const YamlNode& body, Scope& scope) {
    if (body.is_list()) {
      run_layers(body, scope);
      return;
    }
    for (const YamlNode& entry : section(body, "vars")) {
      count_item(entry);
      scope.define(entry, scope.integer(entry));
    }
    run_tensors_and_layers(body, scope);
  }

  void run_tensors_and_layers(const YamlNode& body, Scope& scope) {
    for (const auto& [key, kind] : kTensorSections) {
      for (const YamlNode& entry : section(body, key)) {
        declare_tensor(entry, kind, scope);
      }
    }
    run_layers(body.at("layers"), scope);
  }

  void run_layers(const YamlNode& layers, Scope& scope) {
    // The trace's own layers are at depth 0.
    if (nesting_++ > kMaxNesting) {
      layers.fail(fmt::format("blocks nest more than {} deep; does one use itself?", kMaxNesting));
    }
    for (const YamlNode& item : one_or_many(layers)) {
      if (!item.is_scalar() && (!item.is_map() || item.entries().size() != 1)) {
        item.fail("a layer is a kind with its keys inside it, as in '- dense: {features: 10}'");
      }
      const YamlNode& node = item.is_scalar() ? item : item.entries()[0];
      count_item(node);
      trace_.at(node, [&] { run_step(steps_.parse(node, item.is_scalar()), node, scope); });
    }
    --nesting_;
  }

  /// A layer without a name is named after its kind: conv, conv_2, conv_3.
  std::string step_name(const Step& step, const Scope& scope) {
    std::string name(step.kind);
    if (const YamlNode* given = step.keys.find("name")) {
      name = given->text();
    } else if (const int uses = ++kind_uses_[scope.prefix + name]; uses > 1) {
      name += fmt::format("_{}", uses);
    }
    require(!name.empty() && scope.prefix.size() + name.size() <= kMaxNameLength,
            "a layer's name, with those of its blocks, must have 1 to {} characters",
            kMaxNameLength);
    return name;
  }

  void run_step(const Step& step, const YamlNode& node, Scope& scope) {
    const std::string name = step_name(step, scope);
    std::vector<TensorId> inputs;
    if (const YamlNode* from = step.keys.find("from")) {
      require(step.keys.find("input") == nullptr, "give either 'from' or 'input', not both");
      inputs = scope.tensors(*from);
      require(!inputs.empty(), "'from' is empty; name a tensor");
      scope.current = inputs[0];
      inputs.erase(inputs.begin());
    }
    const YamlNode* repeat = step.keys.find("repeat");
    const int64_t count = repeat == nullptr ? 1 : scope.integer(*repeat);
    require(count >= 0 && count <= kMaxItems, "repeat is {}; it must be from 0 to {}", count,
            kMaxItems);
    for (int64_t index = 0; index < count; ++index) {
      Scope call = scope.child();
      if (repeat == nullptr) {
        scope.current = run_once(step, name, inputs, call);
        break;
      }
      count_item(node);
      call.variables["index"] = index;
      const std::string numbered = fmt::format("{}.{}", name, index);
      scope.current = trace_.builder.repeat([&] { return run_once(step, numbered, inputs, call); });
      name_result(scope, numbered);
    }
    name_result(scope, name);
    const YamlNode* output = step.keys.find("output");
    if (output != nullptr && scope.integer(*output) != 0 && scope.current) {
      trace_.builder.tensor(*scope.current).is_output = true;
    }
  }

  static void name_result(const Scope& scope, const std::string& name) {
    if (scope.current) {
      scope.name_tensor(name, *scope.current);
    }
  }

  /// Runs one repeat of a step. The first input is `call.current`, and `inputs` holds the others. A
  /// layer that `if` switches off returns its first input unchanged.
  std::optional<TensorId> run_once(const Step& step, const std::string& name,
                                   std::vector<TensorId> inputs, Scope& call) {
    if (const YamlNode* condition = step.keys.find("if");
        condition != nullptr && call.integer(*condition) == 0) {
      return call.current;
    }
    const std::string full_name = call.prefix + name;
    if (const YamlNode* shape = step.keys.find("input")) {
      call.current = trace_.builder.input(full_name + "/input", call.integers(*shape),
                                          data_type(step.keys.find("type"), trace_.type));
    }
    if (call.current) {
      inputs.insert(inputs.begin(), *call.current);
    }
    Scope inside = call.child();
    inside.prefix = full_name + "/";
    const YamlNode* then = step.keys.find("then");
    if (then != nullptr || step.callee->kind == nullptr) {
      for (size_t index = 0; index < inputs.size(); ++index) {
        trace_.tensors[inside.prefix + (index == 0 ? "in" : fmt::format("in{}", index + 1))] =
            inputs[index];
      }
    }
    if (step.callee->kind != nullptr) {
      inside.current = add_layer(*step.callee->kind,
                                 {step.kind, full_name, step.keys, &call, std::move(inputs)});
    } else {
      inside.current = run_block(step, inside);
    }
    if (then != nullptr) {
      run_layers(*then, inside);
    }
    return inside.current;
  }

  TensorId add_layer(const LayerKind& kind, TraceLayer layer) {
    if (const YamlNode* with = layer.keys.find("with")) {
      std::ranges::copy(layer.scope->tensors(*with), std::back_inserter(layer.inputs));
    }
    const TensorId out = kind.add(layer);
    DataType& type = trace_.builder.tensor(out).type;
    type = data_type(layer.keys.find("type"), type);
    return out;
  }

  /// Runs a block's layers. A named block sees only the top-level names and its own arguments. An
  /// inline block sees every enclosing scope.
  std::optional<TensorId> run_block(const Step& step, const Scope& caller) {
    Scope scope = caller.child();
    const YamlNode* block = step.callee->block;
    if (block == nullptr) {
      const YamlNode& layers = step.keys.at("layers");
      run_body(step.keys.value->is_map() ? *step.keys.value : layers, scope);
      return scope.current;
    }
    scope.parent = &top_;
    const auto& repeat = caller.parent->variables;
    scope.variables["index"] = repeat.empty() ? 0 : repeat.at("index");
    for (const YamlNode& arg : section(*block, "args")) {
      count_item(arg);
      const bool is_given = arg.is_null() || step.keys.find(arg.key()) != nullptr;
      scope.define(arg, is_given ? caller.integer(step.keys.at(arg.key())) : scope.integer(arg));
    }
    run_body(*block, scope);
    return scope.current;
  }

  const YamlNode& root_;
  StepParser steps_;
  Trace trace_;
  std::vector<ShapeOption> options_;
  Scope top_{&trace_};
  int64_t own_batch_ = 1;
  int64_t batch_ = 1;
  std::map<std::string, int> kind_uses_;
  int64_t items_ = 0;
  int nesting_ = 0;
};

}  // namespace

Graph parse(const YamlNode& root, const std::string& file, const WorkloadOptions& options) {
  if (explicit_trace::recognises(root)) {
    return explicit_trace::read(root, file, options);
  }
  check_format(root, kFormat);
  root.check_keys(
      joined({"format", "name", "description", "batch", "tokens", "type", "blocks"}, kBodyKeys));
  return TraceReader(root, file, options).read();
}

Graph read(const std::string& path, const WorkloadOptions& options) {
  return parse(read_yaml_file(path), path, options);
}

}  // namespace tpusim::trace
