// HLO text, before or after XLA's optimizations:
//
//   ENTRY main {
//     x = f32[8,128]{1,0:T(8,128)} parameter(0)
//     ROOT y = f32[8] reduce(x, zero), dimensions={1}, to_apply=add, metadata={op_name="sum"}
//   }
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_map>

#include "sim/support/text.h"
#include "sim/workload/xla/text/parsers.h"

namespace tpusim::xla {
namespace {

constexpr auto kHloKeys = std::to_array<std::pair<std::string_view, Key>>(
    {{"dimensions", Key::Dimensions},
     {"iota_dimension", Key::Dimensions},
     {"feature_index", Key::Dimensions},
     {"lhs_batch_dims", Key::LhsBatch},
     {"rhs_batch_dims", Key::RhsBatch},
     {"lhs_contracting_dims", Key::LhsContracting},
     {"rhs_contracting_dims", Key::RhsContracting},
     {"size", Key::WindowSize},
     {"stride", Key::Stride},
     {"pad", Key::Padding},
     {"lhs_dilate", Key::LhsDilation},
     {"rhs_dilate", Key::RhsDilation},
     {"feature_group_count", Key::FeatureGroups},
     {"batch_group_count", Key::BatchGroups},
     {"lhs_ragged_dims", Key::LhsRagged},
     {"rhs_group_dims", Key::RhsGroup},
     {"offset_dims", Key::OffsetDimensions},
     {"collapsed_slice_dims", Key::CollapsedDimensions},
     {"operand_batching_dims", Key::OperandBatch},
     {"index_vector_dim", Key::IndexVector},
     {"slice_sizes", Key::SliceSizes},
     {"slice", Key::Other},
     {"padding", Key::Other},
     {"index", Key::Other}});

/// The bf16 passes of a product whose precision or algorithm has one of these texts. The first
/// match counts.
constexpr auto kHloPasses = std::to_array<std::pair<std::string_view, int64_t>>({{"highest", 6},
                                                                                 {"_x6", 6},
                                                                                 {"_x9", 6},
                                                                                 {"dot_f32", 6},
                                                                                 {"tf32_f32_x3", 6},
                                                                                 {"high", 3},
                                                                                 {"_x3", 3},
                                                                                 {"dot_tf32", 3}});

constexpr std::string_view kValueEnds = ", \t\r\n";

/// The attributes that name an instruction's computations, in the order of Instruction::regions.
constexpr auto kRegionKeys =
    std::to_array<std::string_view>({"condition", "body", "true_computation", "false_computation",
                                     "branch_computations", "to_apply", "calls"});

constexpr auto kDebugTables =
    std::to_array<std::string_view>({"FileNames", "FunctionNames", "FileLocations", "StackFrames"});

/// An array or a tuple.
struct Tree {
  ArrayIds arrays;
  std::vector<Tree> elements;
};

using HloAttributes = std::map<std::string_view, std::string_view>;

/// Parses replica groups: "{{0,1},{2,3}}", "[2,2]<=[4]", or "mesh['a'=2,'b'=2] {'b'}".
ReplicaGroups hlo_groups(std::string_view text) {
  if (text.starts_with("mesh")) {
    const std::string_view axes = text.substr(0, text.find(']'));
    const std::string_view used = text.substr(std::min(text.size(), text.rfind('{')));
    ReplicaGroups groups{.size = 1};
    for (const std::string_view axis : split(axes.substr(axes.find('[') + 1), ',')) {
      const size_t equals = std::min(axis.size(), axis.find('='));
      const int64_t size =
          parse_integer(axis.substr(std::min(axis.size(), equals + 1)), "replica_groups", 1);
      groups.are_neighbours = used.find(axis.substr(0, equals)) != std::string_view::npos;
      int64_t& product = groups.are_neighbours ? groups.size : groups.count;
      product = checked_mul(product, size);
    }
    return groups;
  }
  const Shape first = integers_in(text.substr(0, text.find_first_of("}]")));
  if (text.starts_with('[') && first.size() == 2) {
    return {first[0], first[1], text.find('T') == std::string_view::npos};
  }
  return {std::max<int64_t>(1, std::ranges::count(text, '{') - 1), std::ssize(first),
          first.size() < 2 || first[1] - 1 == first[0]};
}

/// The entries of a text such as "{size=3x3 pad=1_1x1_1}" or "{a="1",b="2"}".
HloAttributes entries_of(std::string_view text) {
  HloAttributes all;
  Scanner in(text);
  for (bool goes_on = in.accept("{"); goes_on; in.accept(",")) {
    const std::string_view key = in.word();
    goes_on = in.accept("=");
    all[key] = in.item(kValueEnds);
  }
  return all;
}

class HloParser {
 public:
  explicit HloParser(Scanner in) : in_(in) {}

  Module parse() {
    HloAttributes header;
    if (in_.accept("HloModule")) {
      in_.item(kValueEnds);
      header = attributes();
      read_meshes(header["frontend_attributes"], module_);
    }
    while (in_.peek() != '\0') {
      computation();
    }
    if (!module_.entry && !module_.computations.empty()) {
      module_.entry = module_.computations.size() - 1;
    }
    module_.is_compiled = header["is_scheduled"] == "true";
    for (const char* key : {"num_partitions", "replica_count"}) {
      for (const int64_t count : integers_in(header[key])) {
        module_.attributes[key[0] == 'n' ? key : "num_replicas"] = count;
      }
    }
    if (module_.entry) {
      for (const char* key : {"input_output_alias", "buffer_donor"}) {
        mark_donated(header[key], module_.computations[*module_.entry].parameters);
      }
    }
    return std::move(module_);
  }

 private:
  /// Marks the parameters that `text` lists as donated. Each entry begins "(PARAMETER, {ELEMENT}".
  static void mark_donated(std::string_view text, std::vector<Parameter>& all) {
    const std::vector<std::string_view> entries = split(text, '(');
    for (const std::string_view entry : std::span(entries).subspan(1)) {
      const Shape place = integers_in(entry.substr(0, entry.find('}')));
      if (!place.empty() && place.back() >= 0 && place.back() < std::ssize(all)) {
        all[place.back()].is_donated = true;
      }
    }
  }

  std::string_view name() {
    const std::string_view word = in_.word();
    if (word.empty()) {
      in_.expect("a name");
    }
    return word.substr(word.starts_with('%') ? 1 : 0);
  }

  HloAttributes attributes() {
    HloAttributes all;
    std::string_view* last = nullptr;
    while (in_.accept(",")) {
      const std::string_view key = in_.word();
      std::string_view value = in_.accept("=") ? in_.item(kValueEnds) : "";
      // Replica groups may have spaces: "[2,2] <= [4]", or "mesh['a'=2,'b'=2] {'b'}".
      while (!value.empty() && (in_.peek() == '<' || in_.peek() == '{' || in_.peek() == '[')) {
        value = {value.begin(), in_.item(kValueEnds).end()};
      }
      if (key == "device_ids" && last != nullptr && !last->empty() && !value.empty()) {
        *last = {last->begin(), value.end()};
      } else {
        last = &(all[key] = value);
      }
    }
    return all;
  }

  void computation() {
    std::string_view own = name();
    if (find_name(own, kDebugTables)) {
      while (scalar_literal(Scanner(in_).word())) {
        in_.word();
        in_.item(kValueEnds);
      }
      return;
    }
    if (own == "HloModule" || (own == "ENTRY" && module_.entry)) {
      in_.fail(kTwoPrograms);
    }
    if (own == "ENTRY") {
      module_.entry = module_.computations.size();
      own = name();
    }
    if (in_.accept("(")) {
      in_.item("");
      in_.expect(")");
      in_.expect("->");
      type(0, /*is_before_body=*/true);
    }
    in_.expect("{");
    body_ = {.name = std::string(own), .is_defined = true};
    values_.clear();
    parameters_.clear();
    for (bool has_root = false; !in_.accept("}");) {
      const bool is_root = Scanner(in_).word() == "ROOT" && in_.accept("ROOT");
      const Tree& result = instruction();
      body_.results = has_root ? body_.results : result.arrays;
      has_root |= is_root;
    }
    attributes();
    for (auto& [number, leaves] : parameters_) {
      body_.parameters.insert(body_.parameters.end(), leaves.begin(), leaves.end());
    }
    computations_[own] = module_.computations.size();
    module_.computations.push_back(std::move(body_));
  }

  Tree type(int depth = 0, bool is_before_body = false) {
    Tree tree;
    if (depth > kMaxNesting) {
      in_.fail(fmt::format("tuples are nested more than {} deep", kMaxNesting));
    }
    if (in_.accept("(")) {
      for (; !in_.accept(")"); in_.accept(",")) {
        const ArrayIds& more = tree.elements.emplace_back(type(depth + 1)).arrays;
        tree.arrays.insert(tree.arrays.end(), more.begin(), more.end());
      }
      return tree;
    }
    ArrayType array{.element = element_type(name(), in_)};
    in_.expect("[");
    array.shape = sizes_in(in_.through(']'));
    // A layout's brace follows the shape without a space, unlike the brace of a computation's body.
    if (const size_t end = in_.offset();
        in_.peek() == '{' && (!is_before_body || in_.offset() == end)) {
      read_layout(in_.through('}'), array);
    }
    return {{module_.add_array(std::move(array))}};
  }

  /// Parses a layout such as "{1,0:T(8,128)(2,1)". The second tile only packs the rows of the
  /// first, and is ignored.
  void read_layout(std::string_view text, ArrayType& array) const {
    const Shape order = integers_in(text.substr(0, text.find(':')));
    const size_t tiles = std::min(text.size(), text.find("T("));
    const Shape tile = integers_in(text.substr(tiles, text.find(')', tiles) - tiles));
    Shape all(array.shape.size());
    std::iota(all.begin(), all.end(), 0);
    if (order.size() != all.size() || all.size() > kMaxNesting ||
        !std::ranges::is_permutation(order, all) || tile.size() > 2 ||
        std::ranges::any_of(tile, [](int64_t size) { return size < 1 || size > 1 << 20; })) {
      in_.fail(fmt::format(
          "the layout {} must list each axis once, and any tile must have one or two sizes",
          quote(std::string(text) + "}")));
    }
    array.order.assign(order.rbegin(), order.rend());
    if (!tile.empty() && !order.empty()) {
      array.layout = Layout{array.order, tile.size() > 1 ? tile[0] : 1, tile.back()};
    }
  }

  std::vector<Tree> operands() {
    std::vector<Tree> all;
    for (; !in_.accept(")"); in_.accept(",")) {
      std::string_view word = in_.item();
      word.remove_prefix(word.find_last_of(" \t\n%/") + 1);
      if (!values_.contains(word)) {
        in_.fail(fmt::format("{} is not defined above this line", quote(word)));
      }
      all.push_back(values_.at(word));
    }
    return all;
  }

  const Tree& instruction() {
    in_.peek();
    Instruction op{.offset = in_.offset()};
    const std::string_view own = name();
    in_.expect("=");
    Tree result = type();
    op.opcode = name();
    std::ranges::replace(op.opcode, '-', '_');
    in_.expect("(");
    const bool has_literal = op.opcode == "constant" || op.opcode == "parameter";
    op.literal = has_literal ? scalar_literal(in_.through(')')) : std::nullopt;
    Tree taken{.elements = has_literal ? std::vector<Tree>() : operands()};
    for (const Tree& operand : taken.elements) {
      taken.arrays.insert(taken.arrays.end(), operand.arrays.begin(), operand.arrays.end());
    }
    op.operands = taken.arrays;
    op.results = result.arrays;
    op.kernel = op.opcode == "custom_call" ? own : "";
    describe(op, attributes());

    if (op.opcode == "parameter") {
      for (const ArrayId id : result.arrays) {
        parameters_[op.literal.value_or(0)].push_back(
            {.array = id,
             .name = op.name.empty() ? std::string(own) : op.name,
             .sharding = op.result_shardings.empty() ? std::nullopt
                                                     : std::optional(op.result_shardings[0])});
      }
    } else if (op.opcode == "tuple") {
      result = std::move(taken);
    } else if (op.opcode == "get_tuple_element") {
      const Shape index = op.list(Key::Other);
      if (taken.elements.size() != 1 || index.size() != 1 || index[0] < 0 ||
          index[0] >= std::ssize(taken.elements[0].elements)) {
        in_.fail("get-tuple-element takes one tuple, and the index of one of its elements");
      }
      result = taken.elements[0].elements[index[0]];
    } else {
      add(std::move(op));
    }
    return values_[own] = std::move(result);
  }

  /// Adds an instruction. An asynchronous start and done become one instruction, at the position of
  /// the done.
  void add(Instruction op) {
    if (op.opcode.ends_with("_start") && !op.results.empty()) {
      op.opcode.resize(op.opcode.rfind('_'));
      started_[op.results[0]] = std::move(op);
      return;
    }
    if (op.opcode.ends_with("_update") && !op.operands.empty() && !op.results.empty() &&
        started_.contains(op.operands[0])) {
      started_[op.results[0]] = started_.at(op.operands[0]);
      return;
    }
    if (op.opcode.ends_with("_done") && !op.operands.empty() && started_.contains(op.operands[0])) {
      const ArrayIds results = op.results;
      op = started_.at(op.operands[0]);
      op.results = results;
    }
    if (is_slice(op)) {
      sliced_[op.results[0]] = op.operands[0];
    } else if (op.operation() == "ConcatBitcast") {
      rejoin(op);
    }
    body_.instructions.push_back(std::move(op));
  }

  [[nodiscard]] bool is_slice(const Instruction& op) const {
    if (op.operands.size() != 1 || op.results.size() != 1) {
      return false;
    }
    if (op.opcode != "async" || op.regions.size() != 1) {
      return op.opcode == "slice";
    }
    const std::vector<Instruction>& wrapped = module_.computations[op.regions[0]].instructions;
    return wrapped.size() == 1 && wrapped[0].opcode == "slice";
  }

  /// The TPU's compiler prefetches a large array in slices, and joins them with ConcatBitcast. The
  /// result is then the array itself, as after any other prefetch.
  void rejoin(Instruction& op) const {
    const auto first = op.operands.empty() ? sliced_.end() : sliced_.find(op.operands[0]);
    if (first != sliced_.end() && op.results.size() == 1 &&
        module_.types[first->second].shape == module_.types[op.results[0]].shape &&
        std::ranges::all_of(op.operands, [&](ArrayId id) {
          return sliced_.contains(id) && sliced_.at(id) == first->second;
        })) {
      op.opcode = "copy";
      op.operands = {first->second};
    }
  }

  void describe(Instruction& op, HloAttributes all) {
    all.merge(entries_of(all["window"]));
    for (const auto& [spelling, key] : kHloKeys) {
      if (all.contains(spelling)) {
        op.numbers[key] = integers_in(all.at(spelling));
      }
    }
    for (const std::string_view key : kRegionKeys) {
      for (Scanner names(all[key]); names.peek() != '\0';) {
        if (const std::string_view callee = names.word(); callee.empty()) {
          names.skip_character();
        } else if (const auto found = computations_.find(callee.substr(callee[0] == '%' ? 1 : 0));
                   found != computations_.end()) {
          op.regions.push_back(found->second);
        } else {
          in_.fail(fmt::format("the computation {} is not defined above this line", quote(callee)));
        }
      }
    }
    for (const char* key : {"direction", "dim_labels", "custom_call_target"}) {
      op.word += all[key];
    }
    std::erase(op.word, '"');
    if (const size_t at = all["metadata"].find("op_name=\""); at != std::string_view::npos) {
      op.name = split(all["metadata"].substr(at), '"')[1];
      std::erase(op.name, '\\');
    }
    if (op.opcode == "custom_call") {
      op.config = fmt::format("{} {}", all["backend_config"], all["frontend_attributes"]);
    }
    const std::string precision = fmt::format("{}{}", all["operand_precision"], all["algorithm"]);
    const auto* passes = std::ranges::find_if(kHloPasses, [&](const auto& row) {
      return precision.find(row.first) != std::string::npos;
    });
    op.passes = passes == kHloPasses.end() ? 1 : passes->second;
    describe_devices(op, all);
    if (all.contains("cross_program_prefetch_index") && !op.operands.empty()) {
      mark_prefetched(op.operands[0]);
    }
  }

  /// Marks the parameter that the array is, or is a bitcast of.
  void mark_prefetched(ArrayId array) {
    for (auto op = body_.instructions.rbegin(); op != body_.instructions.rend(); ++op) {
      if (op->opcode == "bitcast" && op->results == ArrayIds{array} && !op->operands.empty()) {
        array = op->operands[0];
      }
    }
    for (auto& [number, leaves] : parameters_) {
      for (Parameter& parameter : leaves) {
        parameter.is_prefetched |= parameter.array == array;
      }
    }
  }

  void describe_devices(Instruction& op, HloAttributes& all) {
    if (all.contains("replica_groups")) {
      op.groups = hlo_groups(all.at("replica_groups"));
    }
    read_device_pairs(all["source_target_pairs"], module_);
    op.result_shardings = read_shardings(all["sharding"], module_);
    for (const auto& [key, text] : entries_of(all["frontend_attributes"])) {
      if (key == "xla.sdy.sharding" || key == "xla.sdy.out_shardings") {
        op.result_shardings = read_shardings(text, module_);
      } else if (key == "xla.sdy.in_shardings") {
        op.operand_shardings = read_shardings(text, module_);
      } else if (key == "xla.sdy.manual_axes") {
        read_manual_axes(text, module_, op);
      }
    }
  }

  Scanner in_;
  Module module_;
  Computation body_;
  std::unordered_map<std::string_view, size_t> computations_;
  std::unordered_map<std::string_view, Tree> values_;
  std::map<double, std::vector<Parameter>> parameters_;
  std::map<ArrayId, Instruction> started_;
  /// For each result of a slice, the array that it is cut from.
  std::map<ArrayId, ArrayId> sliced_;
};

}  // namespace

Module parse_hlo(Scanner in) { return HloParser(in).parse(); }

}  // namespace tpusim::xla
