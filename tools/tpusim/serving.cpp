#include "sim/studies/serving/serving.h"
#include <algorithm>
#include "sim/driver/option_table.h"
#include "sim/support/error.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "tools/tpusim/run_flags.h"

namespace tpusim {

namespace {

/// The flags of `run` that apply here.
constexpr auto kServingFlags = std::to_array<std::string_view>(
    {"chip", "set", "batch", "dim", "precision", "matmul-precision", "compiler", "weights",
     "kv-cache", "attention", "sparsity", "replicas", "mesh", "slices", "price"});

int64_t tokens(const Arguments& arguments, const std::string& flag) {
  require(arguments.has(flag), "missing --{} N; for example, give --prompt 1024 --generate 256",
          flag);
  return parse_count(arguments.values(flag).front(), "--" + flag, 1);
}

Answer serve_workload(const Arguments& arguments) {
  ServingRequest request{tokens(arguments, "prompt"), tokens(arguments, "generate")};
  Arguments of_run = arguments;
  if (of_run.flags.erase("price") > 0) {
    RunOptions priced;
    find_option("price")->parse(arguments.values("price").front(), "--price", priced);
    request.price = priced.job.price;
  }
  std::optional<ProgressBar> bar(std::in_place);
  Serving serving = serve(read_chip(arguments), read_run_options(of_run, arguments.operands[0]),
                          request, [&](double done) { bar->update(done); });
  bar.reset();
  std::vector<std::string>& warnings = serving.last_step.warnings;
  for (const std::string& warning : serving.prefill.warnings) {
    if (std::ranges::count(warnings, warning) == 0) {
      warnings.push_back(warning);
    }
  }
  const auto shared = std::make_shared<const Serving>(std::move(serving));
  return {shared->last_step.warnings, [shared] { return format_serving(*shared); },
          [shared] { return format_serving_json(*shared); }};
}

}  // namespace

Subcommand serving_command() {
  std::vector<Flag> flags = run_flags();
  std::erase_if(flags, [](const Flag& flag) { return !find_name(flag.name, kServingFlags); });
  flags.insert(flags.begin(), {{"prompt", "N", "tokens in each example's prompt"},
                               {"generate", "N", "tokens to generate for each"}});
  flags.push_back({"json", "", "print the last step's result, with `serving`"});
  return {.name = "serving",
          .summary = "Time a language model's prefill and decoding, and price its tokens",
          .operands = "WORKLOAD",
          .min_operands = 1,
          .max_operands = 1,
          .details = "WORKLOAD is a decoder: a bundled one, a config.json or a trace.\n",
          .flags = flags,
          .examples = {"llama3-8b -c tpu-v6e --prompt 1024 --generate 256",
                       "llama3-8b -c tpu-v5e --prompt 2048 --generate 512 --batch 16 --weights "
                       "int8 --price 1.2"},
          .answer = serve_workload};
}

}  // namespace tpusim
