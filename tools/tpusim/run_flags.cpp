#include "tools/tpusim/run_flags.h"

#include <cstdlib>

#include "sim/engine/option_table.h"
#include "sim/studies/sweep/shard.h"
#include "sim/support/text.h"

namespace tpusim {

std::vector<Flag> run_flags(std::initializer_list<Flag> own) {
  std::vector<Flag> flags{
      {"chip", "NAME|FILE",
       "a preset, a slice such as v5e-256, a chip file or a SCALE-Sim .cfg (default: tpu-v3)", 'c'},
      kSetFlag,
  };
  for (const Option& option : all_options()) {
    flags.push_back({.name = option.name,
                     .placeholder = option.placeholder,
                     .help = option.help,
                     .repeatable = option.repeatable});
  }
  flags.insert(flags.end(), own);
  return flags;
}

ChipConfig read_chip(const Arguments& arguments) {
  return load_chip(arguments.value("chip").value_or("tpu-v3"), arguments.values("set"));
}

RunOptions read_run_options(const Arguments& arguments, const std::string& workload) {
  RunOptions options = default_options(workload, arguments.value("chip").value_or(""));
  for (const Option& option : all_options()) {
    for (const std::string& text : arguments.values(option.name)) {
      option.parse(text, std::string("--").append(option.name), options);
    }
  }
  check_options(options);
  return options;
}

size_t read_jobs(const Arguments& arguments) {
  const std::optional<std::string> jobs = arguments.value("jobs");
  return jobs ? static_cast<size_t>(parse_integer(*jobs, "--jobs", 1, kMaxJobs))
              : default_jobs(std::getenv, usable_cores());
}

}  // namespace tpusim
