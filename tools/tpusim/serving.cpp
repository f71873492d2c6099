#include "sim/studies/serving/serving.h"

#include "sim/report/json.h"
#include "sim/support/terminal/progress_bar.h"
#include "sim/support/text.h"
#include "tools/tpusim/run_flags.h"

namespace tpusim {

namespace {

/// The flags of `run` that apply here.
constexpr auto kServingFlags = std::to_array<std::string_view>(
    {"chip", "set", "batch", "dim", "precision", "matmul-precision", "compiler", "weights",
     "kv-cache", "attention", "sparsity", "replicas", "mesh", "slices", "price"});

Answer serve_workload(const Arguments& arguments) {
  RunRequest request = read_request(arguments, arguments.operands[0]);
  for (const char* name : {"prompt", "generate"}) {
    if (const std::optional<std::string> tokens = arguments.value(name)) {
      request.options.push_back({name, *tokens});
    }
  }
  ProgressBar bar;
  const auto serving =
      std::make_shared<const Serving>(serve(request, [&bar](double done) { bar.update(done); }));
  return {serving->last_step.warnings, [serving] { return format_serving(*serving); },
          [serving] { return format_json(serving_result(*serving), serving_figures(*serving)); }};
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
