#include "tools/tpusim/run_flags.h"

#include "sim/config/scalesim_config.h"
#include "sim/engine/option_table.h"

namespace tpusim {

std::vector<Flag> run_flags(std::initializer_list<Flag> own) {
  std::vector<Flag> flags{
      {"chip", "NAME|FILE", "a preset, a chip file or a SCALE-Sim .cfg (default: tpu-v3)", 'c'},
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
  RunOptions options{.workload = workload};
  // SCALE-Sim's words are bytes. Real values, which come with no workload, keep their own type.
  if (!workload.empty() && is_scalesim_config(arguments.value("chip").value_or(""))) {
    options.compile.precision = Precision::Int8;
  }
  for (const Option& option : all_options()) {
    for (const std::string& text : arguments.values(option.name)) {
      option.parse(text, std::string("--").append(option.name), options);
    }
  }
  check_options(options);
  return options;
}

}  // namespace tpusim
