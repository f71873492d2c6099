// StableHLO text. Each operation has a pretty form of its own, but every pretty form, and the
// generic form, is a sequence of the same few parts. The parser collects those parts wherever they
// appear:
//
//   %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32> loc(#loc7)
//   results   opcode     operands  attributes      types, of which the last are the results'  name
//
// A module and a function are operations too. Line breaks mean nothing: an operation ends where the
// next begins.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <unordered_map>
#include <utility>

#include "sim/support/text.h"
#include "sim/workload/xla/text/mlir_attributes.h"
#include "sim/workload/xla/text/mlir_types.h"
#include "sim/workload/xla/text/parsers.h"

namespace tpusim::xla {
namespace {

// clang-format off
constexpr auto kHloOpcodes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"broadcast_in_dim", "broadcast"}, {"dot_general", "dot"}, {"case", "conditional"},
    {"if", "conditional"}, {"optimization_barrier", "opt_barrier"}, {"top_k", "topk"},
    {"composite", "call"}, {"dynamic_broadcast_in_dim", "dynamic_broadcast"},
});
// clang-format on

constexpr auto kDirections = std::to_array<std::string_view>({"EQ", "NE", "LT", "LE", "GT", "GE"});

/// Whether the next token begins an operation, an alias or the file's resources.
bool starts_statement(Scanner ahead) {
  const char next = ahead.peek();
  if (next == '"') {
    ahead.quoted();
    return ahead.peek() == '(';
  }
  if (next == '%' || next == '#' || next == '!') {
    do {
      ahead.word();
      if (ahead.accept(":")) {
        ahead.word();
      }
    } while (next == '%' && ahead.accept(",") && ahead.peek() == '%');
    return ahead.peek() == '=';
  }
  const std::string_view word = ahead.word();
  return word == "return" || word == "call" || word == "module" ||
         (std::isalpha(static_cast<unsigned char>(next)) != 0 &&
          word.find('.') != std::string_view::npos && ahead.peek() != '=') ||
         (next == '{' && ahead.accept("{-#"));
}

class MlirParser {
 public:
  explicit MlirParser(Scanner in) : in_(in) { in_.use_angle_brackets(); }

  Module parse() {
    Computation top;
    while (in_.peek() != '\0') {
      if (in_.accept("{-#")) {
        // The file's resources hold only constants' values.
        in_.item("");
        in_.accept("}");
      } else if (in_.peek() == '#' || in_.peek() == '!') {
        alias();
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
  /// Parses "!name = TYPE" or "#name = ATTRIBUTE". Of attributes, only locations are kept.
  void alias() {
    const std::string_view name = in_.word();
    in_.expect("=");
    if (name.starts_with('!')) {
      types_.define_alias(name, in_);
      return;
    }
    Statement s{.braces = 1};
    collect(s, 0);
    locations_[name] = std::move(s.op.name);
  }

  /// The name in loc("name"(...)), following any aliases. Other locations are positions in source
  /// files, and give an empty name.
  std::string name_at(std::string_view location) const {
    for (int depth = 0; depth < kMaxNesting; ++depth) {
      Scanner text(location);
      if (text.accept("(") && text.peek() == '#') {
        const auto found = locations_.find(text.word());
        location = found == locations_.end() ? std::string_view() : found->second;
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
      types = types_.read(in_.word(), in_);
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

  void word(Statement& s, std::string_view word) {
    if (in_.accept("=")) {
      read_attribute(word, in_, s, module_);
    } else if (types_.begins_type(word)) {
      // The type of an attribute is not the type of a result.
      if (s.braces == 0) {
        s.types.push_back(types_.read(word, in_));
      } else if (in_.peek() == '<') {
        in_.angled();
      }
    } else if (word == "dense" || word == "dense_resource") {
      read_dense(in_, s, module_);
    } else if (word == "loc") {
      in_.expect("(");
      (s.brackets > 0 && !s.parameters.empty() ? s.parameters.back().name : s.op.name) =
          fmt::format("({})", in_.item(""));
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
    Computation body{
        .is_defined = true, .parameters = s.parameters, .result_shardings = s.result_shardings};
    if (in_.peek() == '^') {
      in_.word();
      Statement label;
      collect(label, depth + 1);
      for (size_t i = 0; i < std::min(s.parameters.size(), label.parameters.size()); ++i) {
        label.parameters[i].is_donated = s.parameters[i].is_donated;
        label.parameters[i].sharding = s.parameters[i].sharding;
      }
      body.parameters = label.parameters;
    }
    while (!in_.accept("}")) {
      statement(body, depth + 1);
    }
    s.op.regions.push_back(module_.computations.size());
    module_.computations.push_back(std::move(body));
  }

  /// Whether the next token belongs to the statement. One always does after a comma.
  bool goes_on(const Statement& s, bool is_after_comma) {
    const char next = in_.peek();
    if (next == '\0' && s.brackets > 0) {
      in_.expect(")");
    }
    return s.brackets > 0 ||
           (next != '\0' && next != '}' && (is_after_comma || !starts_statement(in_)));
  }

  void punctuation(Statement& s, char mark, int depth) {
    if (mark == '<' && (s.op.opcode == "sharding_constraint" || s.op.opcode == "reshard") &&
        s.op.result_shardings.empty() && s.brackets == 0 && s.types.empty()) {
      s.op.result_shardings = read_shardings(Scanner(in_).angled(), module_);
    }
    in_.skip_character();
    if (mark == '{' && s.braces == 0 && opens_region()) {
      region(s, depth);
    } else if (mark == '(' || mark == '[' || mark == '{') {
      ++s.brackets;
      s.braces += mark == '{' ? 1 : 0;
    } else if (mark == ')' || mark == ']' || mark == '}') {
      s.braces -= mark == '}' ? 1 : 0;
      if (--s.brackets < 0) {
        in_.fail(fmt::format("this '{}' closes nothing", mark));
      }
    }
  }

  void collect(Statement& s, int depth) {
    for (char last = ' '; goes_on(s, last == ',');) {
      last = in_.peek();
      if (last == '%') {
        value(s);
      } else if (last == '"') {
        if (const std::string_view key = in_.quoted(); in_.accept("=")) {
          read_attribute(key, in_, s, module_);
        }
      } else if (const std::string_view text = in_.word(); !text.empty()) {
        word(s, text);
      } else {
        punctuation(s, last, depth);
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
    if (s.op.opcode == "module" && module_.entry) {
      throw TextError{s.op.offset, kTwoPrograms};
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
      if (module_.computations[index].is_defined) {
        throw TextError{op.offset, kTwoPrograms};
      }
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
  MlirTypes types_;
  Module module_;
  /// The arrays by name. A region's names may be reused after the region, so the latest definition
  /// wins.
  std::unordered_map<std::string_view, ArrayIds> values_;
  std::unordered_map<std::string_view, size_t> functions_;
  std::unordered_map<std::string_view, std::string> locations_;
};

}  // namespace

Module parse_stablehlo(Scanner in) { return MlirParser(in).parse(); }

}  // namespace tpusim::xla
