#include "sim/studies/sweep/sweep.h"
#include "sim/studies/validation/measurements.h"
#include "sim/support/bundled.h"
#include "sim/support/terminal/text_table.h"
#include "sim/support/yaml.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

std::vector<TextRow> describe_folder(std::string_view folder) {
  std::vector<TextRow> rows;
  for (const BundledFile& file : bundled_files()) {
    if (file.folder == folder) {
      const YamlNode root = parse_yaml(file.text, std::string(file.path));
      rows.push_back({std::string(file.name), std::string(trim(root.at("description").text()))});
    }
  }
  return rows;
}

/// A table's first line is a remark that describes it.
std::vector<TextRow> describe_measurements() {
  std::vector<TextRow> rows;
  for (const BundledFile& file : bundled_files()) {
    if (file.folder == kMeasuredFolder) {
      rows.push_back(
          {std::string(file.name), std::string(trim(split(file.text, '\n').front().substr(1)))});
    }
  }
  return rows;
}

void list(const Arguments& /*arguments*/) {
  std::vector<TextRow> workloads = describe_folder("traces");
  workloads.push_back({"matmul:MxNxK", "One matrix product, MxK times KxN"});
  print_output("Chips\n" + format_text_table(describe_folder("configs"), "<<", "  ") +
               "\nWorkloads\n" + format_text_table(std::move(workloads), "<<", "  ") +
               "\nSweeps\n" + format_text_table(describe_folder(kSweepFolder), "<<", "  ") +
               "\nMeasurements\n" + format_text_table(describe_measurements(), "<<", "  "));
}

}  // namespace

Subcommand list_command() {
  return {.name = "list",
          .summary = "List the bundled chips, workloads, sweeps and measurements",
          .examples = {""},
          .execute = list};
}

}  // namespace tpusim
