#include "sim/workload/xla/text/mlir_attributes.h"

#include <array>
#include <cctype>
#include <charconv>

#include "sim/support/text.h"
#include "sim/workload/xla/text/parsers.h"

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
    {"lhs_ragged_dimensions", Key::LhsRagged}, {"rhs_group_dimensions", Key::RhsGroup},
    {"offset_dims", Key::OffsetDimensions}, {"collapsed_slice_dims", Key::CollapsedDimensions},
    {"operand_batching_dims", Key::OperandBatch}, {"index_vector_dim", Key::IndexVector},
    {"slice_sizes", Key::SliceSizes}, {"indices_of_shape_operands", Key::ShapeOperands},
});
// clang-format on

/// The attributes whose text is a custom call's settings.
constexpr auto kConfigKeys = std::to_array<std::string_view>(
    {"backend_config", "mhlo.backend_config", "mhlo.frontend_attributes", "error_message"});

/// The longest text of a constant whose elements are kept. Only shapes need them.
constexpr size_t kMaxElementsText = 256;

/// Replaces MLIR's escapes, such as \22 for a quote, with their characters.
std::string unescaped(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned code = 0;
    const std::string_view digits = text.substr(at + 1, text[at] == '\\' ? 2 : 0);
    if (digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), code, 16).ptr == digits.end()) {
      out += static_cast<char>(code);
      at += 2;
    } else {
      out += text[at];
    }
  }
  return out;
}

/// A sharding belongs to a function's latest result or parameter, or else to the operation.
void note_sharding(const std::vector<Sharding>& shardings, Statement& s) {
  if (s.op.opcode != "func") {
    s.op.result_shardings = shardings;
  } else if (!shardings.empty() && !s.types.empty()) {
    s.result_shardings[s.types.size() - 1] = shardings[0];
  } else if (!shardings.empty() && !s.parameters.empty()) {
    s.parameters.back().sharding = shardings[0];
  }
}

/// Records an attribute whose whole value has been taken, if it is one that matters.
void note_value(std::string_view key, std::string_view text, Statement& s, Module& module) {
  const std::string_view name = without_dialect(key);
  if (s.op.opcode == "module") {
    if (const Shape numbers = integers_in(text); numbers.size() == 1) {
      module.attributes[std::string(name)] = numbers[0];
    }
  } else if (name == "sharding" || name == "out_shardings") {
    note_sharding(read_shardings(text, module), s);
  } else if (name == "in_shardings") {
    s.op.operand_shardings = read_shardings(text, module);
  } else if (name == "manual_axes") {
    read_manual_axes(text, module, s.op);
  } else if ((key == "tf.aliasing_output" || key == "jax.buffer_donor") && !s.parameters.empty()) {
    s.parameters.back().is_donated = text != "false";
  } else if (key == "kernel_name" && text.size() > 1) {
    s.op.kernel = text.substr(1, text.size() - 2);
  } else if (s.op.opcode == "custom_call" && find_name(key, kConfigKeys)) {
    s.op.config += unescaped(text) + ' ';
  }
}

/// In the generic form, a function lists the attributes of its parameters before it names them.
void read_parameter_attributes(Scanner& in, Statement& s, Module& module) {
  for (in.expect("["); !in.accept("]"); in.accept(",")) {
    s.parameters.emplace_back();
    in.expect("{");
    do {
      const std::string_view key = in.item("=,");
      note_value(key, in.accept("=") ? in.item() : "", s, module);
    } while (in.accept(","));
    in.expect("}");
  }
}

/// Reads an attribute that says how a product is formed, if `key` names one.
void read_product_attribute(std::string_view key, Scanner ahead, Instruction& op) {
  if (key == "contracting_dims" || key == "batching_dims") {
    const std::vector<std::string_view> sides = split(ahead.item(",:{"), 'x');
    op.numbers[key[0] == 'c' ? Key::LhsContracting : Key::LhsBatch] = integers_in(sides.front());
    op.numbers[key[0] == 'c' ? Key::RhsContracting : Key::RhsBatch] = integers_in(sides.back());
  } else if (op.opcode.find("conv") != std::string::npos &&
             (key == "dim_numbers" || key == "dimension_numbers")) {
    const std::string_view labels = ahead.item(",:{");
    op.word = labels.substr(std::min(labels.size(), labels.find('[')));
    op.word.resize(op.word.rfind(']') + 1);
    std::erase_if(op.word, [](unsigned char c) {
      return c == '[' || c == ']' || c == ',' || std::isspace(c) != 0;
    });
    std::ranges::replace(op.word, 'x', '_');
  } else if (key == "lhs_precision_type") {
    const std::string_view type = ahead.word();
    op.passes = type == "f32" || type == "f64" ? 6 : (type == "tf32" ? 3 : 1);
  } else if (key == "num_primitive_operations") {
    for (const int64_t products : integers_in(ahead.word())) {
      if (products > 1) {
        op.passes = products > 3 || op.passes > 1 ? 6 : 3;
      }
    }
  }
}

}  // namespace

void read_attribute(std::string_view key, Scanner& in, Statement& s, Module& module) {
  s.last_key = key;
  if (key == "sym_name" || key == "call_target_name") {
    s.symbol = in.quoted();
  } else if (key == "arg_attrs") {
    read_parameter_attributes(in, s, module);
  } else if (s.op.opcode == "mesh" && (key == "mesh" || key.starts_with('@'))) {
    read_meshes(Scanner(in).item(",{"), module);
  } else if (key == "in_shardings" || key == "out_shardings" || key == "manual_axes" ||
             key == "sharding") {
    // In the pretty form, no comma follows these values.
    note_value(key, in.item(", \t\n("), s, module);
  } else if (s.braces > 0 &&
             (key.find('.') != std::string_view::npos || in.peek() == '{' || in.peek() == '"')) {
    note_value(key, in.item(), s, module);
  } else if (const auto* row =
                 std::ranges::find(kMlirKeys, key, &std::pair<std::string_view, Key>::first);
             row != kMlirKeys.end()) {
    s.op.numbers[row->second] = integers_in(Scanner(in).item(",:{"));
  } else {
    read_product_attribute(key, in, s.op);
  }
}

void read_dense(Scanner& in, Statement& s, Module& module) {
  in.expect("<");
  const std::string_view text = trim(in.through('>'));
  if (s.last_key == "replica_groups" && in.accept(":") && in.accept("tensor")) {
    const Shape sizes = integers_in(in.angled());
    // MLIR writes a long list of device ids as a string of little-endian words in hexadecimal.
    const Shape ids = integers_in(text.substr(0, text.find(']')));
    const bool neighbours = text.starts_with('"') ? text.substr(0, 21).ends_with("01")
                                                  : ids.size() < 2 || ids[1] - 1 == ids[0];
    s.op.groups =
        sizes.size() == 2 ? ReplicaGroups{sizes[0], sizes[1], neighbours} : ReplicaGroups();
  } else if (s.last_key == "source_target_pairs" && text.starts_with('[')) {
    read_device_pairs(text, module);
  } else if (s.braces == 0 || s.last_key == "value") {
    // An infinity is written as its bits, such as 0xFF800000.
    s.op.literal =
        text.starts_with("0x") ? std::numeric_limits<float>::max() : scalar_literal(text);
    if (text.starts_with('[') && text.size() <= kMaxElementsText) {
      s.op.numbers[Key::Elements] = integers_in(text);
    }
  }
}

}  // namespace tpusim::xla
