#include "sim/studies/compare/comparison.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

Answer compare(const Arguments& arguments) {
  const SavedResult a = read_result(arguments.operands[0]);
  const SavedResult b = read_result(arguments.operands[1]);
  const Comparison comparison = compare_results(a, b);
  return {.text = [text = format_comparison(comparison, arguments.has("all"))] { return text; },
          .json = [json = format_comparison_json(comparison)] { return json; }};
}

}  // namespace

Subcommand compare_command() {
  return {.name = "compare",
          .summary = "Set two results side by side, in total and by layer",
          .operands = "A B",
          .min_operands = 2,
          .max_operands = 2,
          .details = "A and B are result.json files, or folders that 'tpusim run -o' wrote.\n",
          .flags = {{"all", "", "list every layer, and not only the dozen that changed most"},
                    {"json", "", "print the comparison as JSON, with every layer"}},
          .examples = {"before after", "v3/result.json v4/result.json --all"},
          .answer = compare};
}

}  // namespace tpusim
