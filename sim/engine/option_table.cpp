#include "sim/engine/option_table.h"

#include <array>
#include <utility>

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

constexpr std::array kOptions{
    Option{"batch", "N", "examples in one run (default: the workload's own)",
           [](const std::string& text, const std::string& place, RunOptions& options) {
             options.shapes.batch = parse_integer(text, place, 1);
           },
           [](const RunOptions& options) -> Printed { return options.shapes.batch; }},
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
