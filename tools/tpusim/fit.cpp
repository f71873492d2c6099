#include "sim/studies/fit/fit.h"

#include <array>

#include "sim/report/json.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

/// The flags of `run` that have no bearing on memory, or that fix the batch of a step.
constexpr auto kJobFlags = std::to_array<std::string_view>(
    {"global-batch", "examples", "tokens", "epochs", "input-rate", "host-time", "price"});

Answer fit_workload(const Arguments& arguments) {
  const ChipConfig chip = read_chip(arguments);
  const RunOptions options = read_run_options(arguments, arguments.operands[0]);
  const Fit fit = find_fit(chip, options);
  Answer answer{fit.warnings, [fit] { return format_fit(fit); }};
  if (arguments.has("json")) {
    ProgressBar bar;
    const Result result =
        simulate_fit(fit, chip, options, [&bar](double done) { bar.update(done); });
    answer.warnings = result.warnings;
    answer.json = [result, fit] { return format_json(result, fit_figures(fit)); };
  }
  return answer;
}

}  // namespace

Subcommand fit_command() {
  std::vector<Flag> flags = run_flags({{"json", "", "print a result, with memory.max_batch"}});
  std::erase_if(flags,
                [](const Flag& flag) { return find_name(flag.name, kJobFlags).has_value(); });
  return {.name = "fit",
          .summary = "Find the largest batch that fits in HBM, and show what fills it",
          .operands = "WORKLOAD",
          .min_operands = 1,
          .max_operands = 1,
          .details =
              "WORKLOAD is anything that 'tpusim run' takes. The footprint is that of --batch if\n"
              "it is given, else of the largest batch.\n",
          .flags = flags,
          .examples = {"resnet50 --train --precision mixed_bfloat16",
                       "efficientnet-b4 --image-size 512 --train --batch 64"},
          .answer = fit_workload};
}

}  // namespace tpusim
