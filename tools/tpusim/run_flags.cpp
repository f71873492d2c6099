#include "tools/tpusim/run_flags.h"

#include <fmt/core.h>

#include <array>

namespace tpusim {
namespace {

/// The headings of the help, each with its flags.
constexpr auto kPurposes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"The chip and its compiler", " chip set compiler mapping timing exact "},
    {"The workload's size", " batch global-batch seq image-size phase dim inputs "},
    {"Types and kernels",
     " precision matmul-precision weights kv-cache attention sparsity capacity-factor "},
    {"Training",
     " train optimizer accumulate remat no-remat checkpoint offload trainable lora "
     "sync-batch-norm "},
    {"Many devices", " replicas mesh slices "},
    {"The host, time to finish, and cost",
     " examples tokens epochs input-rate host-time processes price "},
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

RunRequest read_request(const Arguments& arguments, const std::string& workload) {
  RunRequest request{.workload = workload, .overrides = arguments.values("set")};
  request.chip = arguments.value("chip");
  for (const Option& option : all_options()) {
    for (const std::string& text : arguments.values(option.name)) {
      request.options.push_back({std::string(option.name), text});
    }
  }
  return request;
}

ChipConfig read_chip(const Arguments& arguments) {
  return requested_chip(read_request(arguments, ""));
}

RunOptions read_run_options(const Arguments& arguments, const std::string& workload) {
  return requested_options(read_request(arguments, workload));
}

}  // namespace tpusim
