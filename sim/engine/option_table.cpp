#include "sim/engine/option_table.h"

#include <array>
#include <utility>

#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

using Printed = std::optional<SettingValue>;

template <typename Enum, size_t Size>
using EnumNames = EnumArray<Enum, std::string_view, Size>;

template <typename Enum, size_t Size>
Enum parse_enum(const std::string& text, const std::string& place, std::string_view what,
                const EnumNames<Enum, Size>& names) {
  return static_cast<Enum>(parse_choice(text, names.values, what, place));
}

template <typename Enum, size_t Size>
Printed print_enum(std::optional<Enum> value, const EnumNames<Enum, Size>& names) {
  return value ? Printed(std::string(names[*value])) : std::nullopt;
}

constexpr EnumNames<DecoderPhase, 2> kDecoderPhaseNames{{"prefill", "decode"}};

/// One NAME=N, or several with commas between them, as a Result lists them.
void parse_dims(const std::string& text, const std::string& place, RunOptions& options) {
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> sides = split(item, '=');
    if (sides.size() != 2 || trim(sides[0]).empty()) {
      throw InputError(place, "expected NAME=N, such as seq=128, but found " + quote(item));
    }
    const std::string name(trim(sides[0]));
    if (!options.shapes.dims.emplace(name, parse_integer(sides[1], place, 0)).second) {
      throw InputError(place, quote(name) + " is given twice; give it once");
    }
  }
}

Printed print_dims(const RunOptions& options) {
  std::string text;
  for (const auto& [name, value] : options.shapes.dims) {
    text += (text.empty() ? "" : ",") + name + "=" + std::to_string(value);
  }
  return text.empty() ? std::nullopt : Printed(text);
}

constexpr std::array kOptions{
    Option{"batch", "N", "examples in one run (default: the workload's own)",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.batch = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.shapes.batch; }},
    Option{"seq", "N", "tokens in each example; when decoding, those in the KV cache",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.seq = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.shapes.seq; }},
    Option{"image-size", "N", "the height and width of a vision model's input",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.image_size = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.shapes.image_size; }},
    Option{"phase", "P", "of a decoder: prefill (default), or decode, one new token an example",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.phase = parse_enum(text, place, "phase", kDecoderPhaseNames);
           },
           [](const RunOptions& options) {
             return print_enum(options.shapes.phase, kDecoderPhaseNames);
           }},
    Option{"dim", "NAME=N", "an ONNX file's symbolic dimension, or a trace's variable; repeatable",
           parse_dims, print_dims, true},
    Option{"precision", "P",
           "float32, mixed_bfloat16, bfloat16, mixed_float16, float16 or int8 (default: the "
           "workload's types, else bfloat16)",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.precision = parse_enum(text, place, "precision", kPrecisionNames);
           },
           [](const RunOptions& options) {
             return print_enum(options.compile.precision, kPrecisionNames);
           }},
    Option{"matmul-precision", "P",
           "default, high or highest: 1, 3 or 6 bf16 passes over operands wider than bf16",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.compile.matmul_precision =
                 parse_enum(text, place, "matmul precision", kMatmulPrecisionNames);
           },
           [](const RunOptions& options) {
             return print_enum(options.compile.matmul_precision, kMatmulPrecisionNames);
           }},
};

}  // namespace

std::span<const Option> all_options() { return kOptions; }

std::vector<Setting> option_settings(const RunOptions& options) {
  std::vector<Setting> settings{{"workload", options.workload}};
  for (const Option& option : kOptions) {
    if (Printed value = option.print(options)) {
      settings.push_back({std::string(option.name), std::move(*value)});
    }
  }
  return settings;
}

}  // namespace tpusim
