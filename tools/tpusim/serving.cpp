#include "sim/studies/serving/serving.h"

#include "sim/report/json.h"
#include "tools/tpusim/run_flags.h"

namespace tpusim {

namespace {

Answer answer_serving(const Arguments& arguments) {
  RunRequest request = read_request(arguments, arguments.operands[0]);
  for (const ServingOption& option : serving_options()) {
    if (const std::optional<std::string> text = arguments.value(option.name)) {
      request.options.push_back({std::string(option.name), *text});
    }
  }
  const auto serving =
      std::make_shared<const Serving>(serve_workload(request, arguments.value("output")));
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
  for (const ServingOption& option : serving_options()) {
    place = flags.insert(place, {.name = option.name,
                                 .placeholder = option.placeholder,
                                 .help = option.help,
                                 .purpose = "The requests and the server"}) +
            1;
  }
  flags.push_back({"json", "", "print the last step's result, with `serving`"});
  flags.push_back(
      {"output", "DIR", "write result.json, and report.html with latency against load", 'o'});
  return {
      .name = "serving",
      .summary = "Serve a language model: latency, throughput and cost, also under load",
      .operands = "WORKLOAD",
      .min_operands = 1,
      .max_operands = 1,
      .details =
          "WORKLOAD is a decoder: a bundled one, a config.json or a trace.\n"
          "Without a load, --batch requests start together. Under a load or a target,\n"
          "a server is simulated, and --batch is the most that it runs at once (256).\n",
      .flags = flags,
      .outputs = {{"output", {"result.json", "report.html"}}},
      .examples =
          {"llama3-8b -c tpu-v6e --prompt 1024 --generate 256",
           "llama3-8b -c tpu-v5e --prompt 2048 --generate 512 --batch 16 --weights "
           "int8 --price 1.2",
           "llama3-8b -c tpu-v6e --prompt 1024 --generate 256 --rate 20 --max-first-token 500ms"},
      .answer = answer_serving};
}

}  // namespace tpusim
