#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "models/base/integer.h"
#include "sim/config/chip_config.h"
#include "sim/config/chip_keys.h"
#include "sim/config/unused_keys.h"
#include "sim/driver/option_table.h"
#include "sim/support/bundled.h"
#include "sim/support/error.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"
#include "sim/support/yaml.h"
#include "sim/workload/explicit/format.h"
#include "sim/workload/workload.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

/// A workload is shown as it is read, before the compiler sees it.
constexpr auto kShowFlags = std::to_array<std::string_view>(
    {"chip", "set", "batch", "seq", "image-size", "phase", "dim", "precision"});

/// Chips and traces are both YAML, and only a trace has layers or operators.
bool names_a_chip(const std::string& name) {
  const std::string extension = lower_case(std::filesystem::path(name).extension().string());
  if (extension == ".yaml" || extension == ".yml") {
    const YamlNode root = read_yaml_file(name);
    return root.find("layers") == nullptr && !explicit_trace::recognises(root);
  }
  if (is_scalesim_config(name)) {
    return true;
  }
  // A misspelt preset goes to the chip loader too, which suggests the right one.
  return find_bundled("traces", name) == nullptr &&
         nearest_name(name, bundled_names("configs")).has_value();
}

void refuse_flag(const Arguments& arguments, std::string_view flag, std::string_view reason) {
  if (arguments.has(flag)) {
    throw InputError(fmt::format("--{}", flag), fmt::format("{}; leave it out", reason));
  }
}

void show_chip(Arguments arguments) {
  for (const Option& option : all_options()) {
    refuse_flag(arguments, option.name, "it applies to a workload, and this shows a chip");
  }
  if (!arguments.operands.empty()) {
    refuse_flag(arguments, "chip", "the chip is already named");
    arguments.flags["chip"] = arguments.operands;
  }
  const ChipConfig chip = read_chip(arguments);
  print_warnings(chip.warnings);
  print_warnings(unused_key_warnings(chip));
  print_output(printable_lines(arguments.has("all") ? chip_yaml(chip) : short_chip_yaml(chip)));
}

TextRow operator_row(const Graph& graph, const Operator& op) {
  int64_t parameters = 0;
  for (const TensorId id : op.inputs) {
    const Tensor& input = graph.tensor(id);
    parameters += input.kind == TensorKind::Parameter ? element_count(input.shape) : 0;
  }
  const Tensor& output = graph.tensor(op.result());
  return {op.name,
          std::string(info(op.opcode).name),
          op.inputs.empty() ? "" : format_shape(graph.tensor(op.inputs[0]).shape),
          format_shape(output.shape),
          std::string(kDataTypeNames[output.type]),
          format_count(useful_macs(graph, op)),
          format_count(parameters)};
}

void show_workload(const Arguments& arguments) {
  for (const std::string_view flag : {"chip", "set", "all"}) {
    refuse_flag(arguments, flag, "it applies to a chip, and this shows a workload");
  }
  const RunOptions options = read_run_options(arguments, arguments.operands[0]);
  Graph graph = load_workload(options.workload, options.shapes);
  apply_precision(graph, options.compile.precision);
  const int64_t parameters = parameter_count(graph);
  int64_t macs = 0;
  std::vector<TextRow> rows{{"layer", "op", "input", "output", "type", "MACs", "parameters"}};
  for (const Operator& op : graph.operators) {
    rows.push_back(operator_row(graph, op));
    macs = checked_add(macs, useful_macs(graph, op));
  }
  print_warnings(graph.warnings);
  print_output(fmt::format("{}\n{}, batch {}: {} MACs, {} parameters\n",
                           format_text_table(std::move(rows), "<<<<<>>"), printable(graph.name),
                           format_count(graph.batch), format_count(macs),
                           format_count(parameters)));
}

void show(const Arguments& arguments) {
  if (arguments.operands.empty() || names_a_chip(arguments.operands[0])) {
    show_chip(arguments);
  } else {
    show_workload(arguments);
  }
}

}  // namespace

Subcommand show_command() {
  std::vector<Flag> flags = run_flags();
  std::erase_if(flags, [](const Flag& flag) { return !find_name(flag.name, kShowFlags); });
  flags.push_back({"all", "", "print every key of the chip"});
  return {
      .name = "show",
      .summary = "Print a chip as YAML, or the layers of a workload",
      .operands = "[CHIP|WORKLOAD]",
      .max_operands = 1,
      .details =
          "A chip comes out as a file that --chip reads. The file extends the chip's\n"
          "preset, and has the main keys and any that were changed. A chip that extends\n"
          "no preset comes out with every key. A workload is anything that 'tpusim run'\n"
          "takes. With neither, it prints the default chip.\n",
      .flags = flags,
      .examples = {"tpu-v3 --set mxu.count=4 > my-chip.yaml", "tpu-v3 --all", "resnet50 --batch 8"},
      .execute = show};
}

}  // namespace tpusim
