#include "sim/studies/serving/serving.h"

#include "sim/report/json.h"
#include "sim/support/terminal/progress_bar.h"
#include "tools/tpusim/run_flags.h"

namespace tpusim {

namespace {

Answer serve_workload(const Arguments& arguments) {
  RunRequest request = read_request(arguments, arguments.operands[0]);
  for (const ServingOption& option : kServingOptions) {
    if (const std::optional<std::string> tokens = arguments.value(option.name)) {
      request.options.push_back({std::string(option.name), *tokens});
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
  std::erase_if(flags, [](const Flag& flag) {
    return flag.name != "chip" && flag.name != "set" && !applies_to_serving(flag.name);
  });
  auto place = flags.begin();
  for (const ServingOption& option : kServingOptions) {
    place = flags.insert(place, {option.name, "N", option.help}) + 1;
  }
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
