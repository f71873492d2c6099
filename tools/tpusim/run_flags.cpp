#include "tools/tpusim/run_flags.h"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "sim/driver/option_table.h"
#include "sim/studies/sweep/shard.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

/// The headings of the help, each with its flags.
constexpr auto kPurposes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"The chip and its compiler", " chip set compiler mapping exact "},
    {"The workload's size", " batch seq image-size phase dim "},
    {"Types and kernels", " precision matmul-precision weights kv-cache attention sparsity "},
    {"Training",
     " train optimizer accumulate remat no-remat checkpoint trainable lora sync-batch-norm "},
    {"Many devices", " replicas mesh slices "},
    {"Time to finish, and cost", " examples epochs input-rate price "},
});

}  // namespace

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
  for (Flag& flag : flags) {
    for (const auto& [purpose, names] : kPurposes) {
      flag.purpose = names.find(fmt::format(" {} ", flag.name)) != std::string_view::npos
                         ? purpose
                         : flag.purpose;
    }
  }
  for (const Flag& flag : own) {
    flags.emplace_back(flag).purpose = "Output";
  }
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
