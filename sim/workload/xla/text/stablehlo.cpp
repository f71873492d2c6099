// StableHLO text. Each operation has a pretty form of its own, but every pretty form, and the
// generic form, is a sequence of the same few parts. The parser collects those parts wherever they
// appear:
//
//   %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32> loc(#loc7)
//   results   opcode     operands  attributes      types, of which the last are the results'  name
//
// A module and a function are operations too.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "sim/support/text.h"
#include "sim/workload/xla/text/scanner.h"

namespace tpusim::xla {
namespace {

// clang-format off
constexpr auto kMlirKeys = std::to_array<std::pair<std::string_view, Key>>({
    {"dims", Key::Dimensions}, {"dim", Key::Dimensions}, {"dimensions", Key::Dimensions},
    {"dimension", Key::Dimensions}, {"broadcast_dimensions", Key::Dimensions},
    {"permutation", Key::Dimensions}, {"iota_dimension", Key::Dimensions},
    {"feature_index", Key::Dimensions},
    {"lhs_batching_dimensions", Key::LhsBatch}, {"rhs_batching_dimensions", Key::RhsBatch},
    {"lhs_contracting_dimensions", Key::LhsContracting},
    {"rhs_contracting_dimensions", Key::RhsContracting},
    {"window_dimensions", Key::WindowSize}, {"stride", Key::Stride}, {"window_strides", Key::Stride},
    {"pad", Key::Padding}, {"padding", Key::Padding},
    {"lhs_dilate", Key::LhsDilation}, {"lhs_dilation", Key::LhsDilation},
    {"base_dilations", Key::LhsDilation},
    {"rhs_dilate", Key::RhsDilation}, {"rhs_dilation", Key::RhsDilation},
    {"window_dilations", Key::RhsDilation},
    {"feature_group_count", Key::FeatureGroups}, {"batch_group_count", Key::BatchGroups},
});

constexpr auto kHloOpcodes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"broadcast_in_dim", "broadcast"}, {"dot_general", "dot"}, {"case", "conditional"},
    {"if", "conditional"}, {"optimization_barrier", "opt_barrier"}, {"top_k", "topk"},
    {"composite", "call"},
});
// clang-format on

constexpr auto kDirections = std::to_array<std::string_view>({"EQ", "NE", "LT", "LE", "GT", "GE"});
/// An operation continues past the end of a line if the next line starts with one of these words.
constexpr auto kContinuations = std::to_array<std::string_view>(
    {"cond", "do", "reducer", "across", "applies", "attributes", "loc"});

std::string_view without_dialect(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// One operation, while its parts are being collected.
struct Statement {
  Instruction op;
  std::vector<Parameter> parameters;
  /// Each entry is the type of one array, or the types of a tuple's arrays.
  std::vector<std::vector<ArrayType>> types;
  std::string_view symbol;
  std::string_view last_key;
  int brackets = 0;
};

class MlirParser {
 public:
  explicit MlirParser(std::string_view text) : in_(text) {}

  Module parse() {
    Computation top;
    // Parsing stops at "{-#", which begins the file's resources: they hold only constants' values.
    while (in_.peek() != '\0' && !in_.accept("{-#")) {
      if (in_.peek() == '#') {
        const std::string_view alias = in_.word();
        in_.expect("=");
        locations_[alias] = in_.item(true);
        in_.skip_line();
      } else {
        statement(top, 0);
      }
    }
    for (Computation& body : module_.computations) {
      for (Instruction& op : body.instructions) {
        op.name = name_at(op.name);
      }
      for (Parameter& parameter : body.parameters) {
        parameter.name = name_at(parameter.name);
      }
    }
    return std::move(module_);
  }

 private:
  /// The name in loc("name"(...)), following any aliases. Other locations are positions in source
  /// files, and give an empty name.
  std::string name_at(std::string_view location) const {
    for (int depth = 0; depth < kMaxNesting; ++depth) {
      Scanner text(location);
      text.accept("loc");
      if (text.accept("(") && text.peek() == '#') {
        const auto found = locations_.find(text.word());
        location = found == locations_.end() ? "" : found->second;
        continue;
      }
      const std::string_view name = text.peek() == '"' ? text.quoted() : "";
      if (!name.ends_with(':')) {
        return text.peek() == ':' ? "" : std::string(name);
      }
      location.remove_prefix(text.offset());
    }
    return "";
  }

  size_t function(std::string_view name) {
    const auto [found, is_new] = functions_.try_emplace(name, module_.computations.size());
    if (is_new) {
      module_.computations.push_back({.name = std::string(name)});
    }
    return found->second;
  }

  /// Parses a tensor's type, after the word `tensor`.
  ArrayType tensor_type() {
    in_.expect("<");
    std::string_view text = in_.through('>');
    text = text.substr(0, text.find_first_of(",<"));
    const size_t element = std::min(text.size(), text.find_first_not_of("0123456789x? "));
    if (text.find_first_of("?*") != std::string_view::npos) {
      in_.fail("a size is dynamic; lower the program with every shape fixed");
    }
    return {integers_in(text.substr(0, element)), element_type(text.substr(element), in_)};
  }

  std::vector<ArrayType> type(std::string_view word) {
    if (word != "tuple") {
      return {word == "tensor" ? tensor_type() : ArrayType()};
    }
    std::vector<ArrayType> arrays;
    for (in_.expect("<"); !in_.accept(">"); in_.accept(",")) {
      in_.expect("tensor");
      arrays.push_back(tensor_type());
    }
    return arrays;
  }

  void define(std::string_view name, const std::vector<ArrayType>& types, ArrayIds& all) {
    ArrayIds& own = values_[name] = {};
    for (const ArrayType& type : types) {
      all.push_back(own.emplace_back(module_.add_array(type)));
    }
  }

  /// The arrays that a name refers to: "%3", or "%3#1" for one of several results.
  ArrayIds use(std::string_view word) const {
    const size_t hash = word.find('#');
    const auto found = values_.find(word.substr(0, hash));
    const Shape index = integers_in(word.substr(std::min(hash, word.size())));
    if (found == values_.end() ||
        (!index.empty() && (index[0] < 0 || index[0] >= std::ssize(found->second)))) {
      in_.fail(fmt::format("{} is not defined above this line", quote(word)));
    }
    return index.empty() ? found->second : ArrayIds{found->second[index[0]]};
  }

  /// Parses an operand, or a parameter, which is "%a: TYPE" or, in a loop, "%a = OPERAND".
  void value(Statement& s) {
    const std::string_view name = in_.word();
    std::vector<ArrayType> types;
    if (s.brackets > 0 && in_.accept(":")) {
      types = type(in_.word());
    } else {
      const bool is_carried = s.brackets > 0 && in_.accept("=");
      for (const ArrayId id : use(is_carried ? in_.word() : name)) {
        s.op.operands.push_back(id);
        types.push_back(module_.types[id]);
      }
      if (!is_carried) {
        return;
      }
    }
    ArrayIds ids;
    define(name, types, ids);
    for (const ArrayId id : ids) {
      s.parameters.push_back({id});
    }
  }

  /// Reads an attribute's value without consuming it, since the value may hold more attributes.
  void attribute(Statement& s, std::string_view key) {
    s.last_key = key;
    const auto text = [&] { return Scanner(in_).item(true); };
    if (const auto* row =
            std::ranges::find(kMlirKeys, key, &std::pair<std::string_view, Key>::first);
        row != kMlirKeys.end()) {
      s.op.numbers[row->second] = integers_in(text());
    } else if (key == "contracting_dims" || key == "batching_dims") {
      const std::vector<std::string_view> sides = split(text(), 'x');
      s.op.numbers[key[0] == 'c' ? Key::LhsContracting : Key::LhsBatch] =
          integers_in(sides.front());
      s.op.numbers[key[0] == 'c' ? Key::RhsContracting : Key::RhsBatch] = integers_in(sides.back());
    } else if (s.op.opcode == "convolution" &&
               (key == "dim_numbers" || key == "dimension_numbers")) {
      const std::string_view labels = text();
      s.op.word = labels.substr(std::min(labels.size(), labels.find('[')));
      s.op.word.resize(s.op.word.rfind(']') + 1);
      std::erase_if(s.op.word, [](char c) { return c == '[' || c == ']' || c == ',' || c == ' '; });
      std::ranges::replace(s.op.word, 'x', '_');
    } else if (key == "num_primitive_operations") {
      for (const int64_t products : integers_in(in_.word())) {
        s.op.passes = products > 3 ? 6 : (products > 1 ? 3 : 1);
      }
    } else if (key == "sym_name" || key == "call_target_name") {
      s.symbol = in_.quoted();
    } else if ((key == "tf.aliasing_output" || key == "jax.buffer_donor") &&
               !s.parameters.empty()) {
      s.parameters.back().is_donated = true;
    } else if (s.op.opcode == "module") {
      for (const int64_t number : integers_in(text())) {
        module_.attributes[std::string(without_dialect(key))] = number;
      }
    }
  }

  void literal(Statement& s) {
    in_.expect("<");
    const std::string_view text = in_.through('>');
    s.op.literal = scalar_literal(text);
    if (s.last_key == "replica_groups" && in_.accept(":") && in_.accept("tensor")) {
      const Shape sizes = tensor_type().shape;
      // MLIR writes a long list of device ids as a string of little-endian words in hexadecimal.
      const Shape ids = integers_in(text.substr(0, 30));
      const bool neighbours = text.starts_with('"') ? text.substr(0, 21).ends_with("01")
                                                    : ids.size() < 2 || ids[1] - 1 == ids[0];
      s.op.groups =
          sizes.size() == 2 ? ReplicaGroups{sizes[0], sizes[1], neighbours} : ReplicaGroups();
    }
  }

  void word(Statement& s, std::string_view word) {
    if (!in_.at_line_end() && in_.accept("=")) {
      attribute(s, word);
    } else if (word == "tensor" || word == "tuple" || word.ends_with(".token")) {
      s.types.push_back(type(word));
    } else if (word == "dense" || word == "dense_resource") {
      literal(s);
    } else if (word == "loc") {
      in_.expect("(");
      (s.brackets > 0 && !s.parameters.empty() ? s.parameters.back().name : s.op.name) =
          fmt::format("({})", in_.item(false));
      in_.expect(")");
    } else if (word.starts_with('@')) {
      const std::string_view name = word.size() > 1 ? word.substr(1) : in_.quoted();
      s.symbol = s.symbol.empty() ? name : s.symbol;
    } else if (word == "applies") {
      s.op.word = without_dialect(in_.word());
    } else if (s.op.opcode == "compare" && find_name(word, kDirections)) {
      s.op.word = word;
    } else if (word == "HIGH" || word == "HIGHEST") {
      s.op.passes = std::max<int64_t>(s.op.passes, word == "HIGH" ? 3 : 6);
    } else if (scalar_literal(word) && s.op.opcode != "constant") {
      for (const int64_t number : integers_in(word)) {
        s.op.numbers[Key::Other].push_back(number);
      }
    }
  }

  /// After an opening brace, whether operations follow rather than attributes.
  [[nodiscard]] bool opens_region() const {
    Scanner ahead = in_;
    const std::string_view first = ahead.peek() == '"' ? ahead.quoted() : ahead.word();
    return first.starts_with('%') || first.starts_with('^') || first.ends_with("return") ||
           (!first.empty() &&
            std::string_view("=,}:").find(ahead.peek()) == std::string_view::npos);
  }

  void region(Statement& s, int depth) {
    // The module's body is at depth 0 and a function's at 1. Neither counts towards the limit.
    if (depth > kMaxNesting + 1) {
      in_.fail(fmt::format("regions are nested more than {} deep", kMaxNesting));
    }
    Computation body{.is_defined = true, .parameters = s.parameters};
    if (in_.peek() == '^') {
      in_.word();
      Statement label;
      collect(label, depth + 1);
      body.parameters = label.parameters;
    }
    while (!in_.accept("}")) {
      statement(body, depth + 1);
    }
    s.op.regions.push_back(module_.computations.size());
    module_.computations.push_back(std::move(body));
  }

  bool goes_on(const Statement& s, bool is_open) {
    const char next = in_.peek();
    if (next == '\0' && s.brackets > 0) {
      in_.expect(")");
    }
    if (next == '\0' || (next == '}' && s.brackets == 0)) {
      return false;
    }
    return s.brackets > 0 || is_open || !in_.at_line_end() ||
           std::string_view(":-({<,").find(next) != std::string_view::npos ||
           find_name(Scanner(in_).word(), kContinuations);
  }

  void collect(Statement& s, int depth) {
    for (bool is_open = false; goes_on(s, is_open);) {
      const char next = in_.peek();
      is_open = next == ',' || (next == ':' && !s.op.opcode.empty());
      if (next == '%') {
        value(s);
      } else if (next == '"') {
        in_.quoted();
      } else if (in_.accept("->")) {
        is_open = true;
      } else if (const std::string_view text = in_.word(); !text.empty()) {
        word(s, text);
      } else if (in_.skip_character(); next == '{' && opens_region()) {
        region(s, depth);
      } else if (next == '(' || next == '[' || next == '{') {
        ++s.brackets;
      } else if ((next == ')' || next == ']' || next == '}') && --s.brackets < 0) {
        in_.fail(fmt::format("this '{}' closes nothing", next));
      }
    }
  }

  void statement(Computation& body, int depth) {
    std::vector<std::pair<std::string_view, int64_t>> names;
    in_.peek();
    Statement s{.op = {.offset = in_.offset()}};
    for (; in_.peek() == '%'; in_.accept(",")) {
      const std::string_view name = in_.word();
      const Shape count = in_.accept(":") ? integers_in(in_.word()) : Shape();
      names.emplace_back(name, count.empty() ? 1 : std::clamp<int64_t>(count[0], 1, 1 << 20));
    }
    if (!names.empty()) {
      in_.expect("=");
    }
    s.op.opcode = without_dialect(in_.peek() == '"' ? in_.quoted() : in_.word());
    if (s.op.opcode.empty()) {
      in_.expect("an operation");
    }
    collect(s, depth);

    int64_t left = 0;
    for (const auto& [name, count] : names) {
      left += count;
    }
    if (left > std::ssize(s.types)) {
      throw TextError{s.op.offset, "the operation does not give the type of each of its results"};
    }
    for (const auto& [name, count] : names) {
      std::vector<ArrayType> types;
      for (int64_t i = 0; i < count; ++i) {
        const std::vector<ArrayType>& more = s.types.end()[-left--];
        types.insert(types.end(), more.begin(), more.end());
      }
      define(name, types, s.op.results);
    }
    add(body, s);
  }

  void add(Computation& body, Statement& s) {
    Instruction& op = s.op;
    if (op.opcode == "dot" && !op.operands.empty()) {
      op.numbers[Key::LhsContracting] = {std::ssize(module_.types[op.operands[0]].shape) - 1};
      op.numbers[Key::RhsContracting] = {0};
    }
    for (const auto& [own, in_hlo] : kHloOpcodes) {
      op.opcode = op.opcode == own ? in_hlo : op.opcode;
    }
    if (op.opcode == "func" && !op.regions.empty()) {
      const size_t index = function(s.symbol);
      module_.computations[index] = std::exchange(module_.computations[op.regions[0]], {});
      module_.entry = s.symbol == "main" ? index : module_.entry.value_or(index);
    } else if (op.opcode == "return") {
      body.results = op.operands;
    } else if (op.opcode != "module" && op.opcode != "mesh" && op.opcode != "func") {
      if (op.opcode == "call") {
        op.regions = {function(s.symbol)};
      } else if (op.opcode == "custom_call") {
        op.word = s.symbol;
      } else if (op.opcode == "get_tuple_element") {
        const Shape index = op.list(Key::Other);
        const bool has_it = !index.empty() && index[0] >= 0 && index[0] < std::ssize(op.operands);
        op.operands = has_it ? ArrayIds{op.operands[index[0]]} : ArrayIds();
      }
      body.instructions.push_back(std::move(op));
    }
  }

  Scanner in_;
  Module module_;
  /// The arrays by name. A region's names may be reused after the region, so the latest definition
  /// wins.
  std::unordered_map<std::string_view, ArrayIds> values_;
  std::unordered_map<std::string_view, size_t> functions_;
  std::unordered_map<std::string_view, std::string_view> locations_;
};

}  // namespace

Module parse_stablehlo(std::string_view text) { return MlirParser(text).parse(); }

}  // namespace tpusim::xla
