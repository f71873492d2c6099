#include <fmt/core.h>

#include <array>

#include "sim/config/chip_keys.h"
#include "sim/studies/sweep/sweep.h"
#include "sim/studies/validation/measurements.h"
#include "sim/support/bundled.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/run_flags.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

/// Bash makes a word of each '=', so `--chip=NAME` is three. Where no word fits, it offers files.
constexpr std::string_view kScript = R"(# Bash completion for tpusim, from 'tpusim completion'.
_tpusim() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} words='' flags=''
  local commands='{}'
  if [[ $word == = ]]; then
    word=''
  elif [[ $before == = ]]; then
    before=${{COMP_WORDS[COMP_CWORD - 2]}}
    [[ $before == -* ]] || return 0
  fi
  if ((COMP_CWORD == 1)); then
    words="$commands help" flags='--help --version'
  else
    case ${{COMP_WORDS[1]}} in
      help) words=$commands ;;
{}    esac
  fi
  if [[ $word == -* ]]; then
    words=$flags
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  if [[ ${{COMPREPLY[0]-}} == *= ]]; then
    compopt -o nospace 2>/dev/null
  fi
  return 0
}}
complete -o default -F _tpusim tpusim
)";

struct BundledKind {
  std::string_view placeholder;
  std::string_view folder;
};

constexpr auto kBundledKinds = std::to_array<BundledKind>({{"CHIP", "configs"},
                                                           {"NAME|FILE", "configs"},
                                                           {"WORKLOAD", "traces"},
                                                           {"SWEEP", kSweepFolder},
                                                           {"TABLE", kMeasuredFolder}});

/// The words that may stand where the help has `placeholder`.
std::string words_for(std::string_view placeholder) {
  std::string words;
  if (placeholder == kSetFlag.placeholder) {
    for (const ChipKey& key : chip_keys()) {
      words += fmt::format("{}= ", key.name);
    }
  }
  for (const BundledKind& kind : kBundledKinds) {
    if (placeholder.find(kind.placeholder) != std::string_view::npos) {
      for (const std::string_view name : bundled_names(kind.folder)) {
        words += fmt::format("{} ", name);
      }
    }
  }
  return words;
}

std::string command_case(const Subcommand& command) {
  std::string flags = "--help";
  std::string values;
  for (const Flag& flag : command.flags) {
    flags += fmt::format(" --{}", flag.name);
    if (!flag.placeholder.empty()) {
      values += fmt::format("          --{}{}) words='{}' ;;\n", flag.name,
                            flag.letter != 0 ? fmt::format(" | -{}", flag.letter) : "",
                            words_for(flag.placeholder));
    }
  }
  return fmt::format(
      "      {})\n        flags='{}'\n        case $before in\n{}"
      "          *) words='{}' ;;\n        esac\n        ;;\n",
      command.name, flags, values, words_for(command.operands));
}

void print_completion(const Arguments& /*arguments*/) {
  std::string names;
  std::string cases;
  for (const Subcommand& command : all_commands()) {
    names += fmt::format("{} ", command.name);
    cases += command_case(command);
  }
  print_output(fmt::format(kScript, names, cases));
}

}  // namespace

Subcommand completion_command() {
  return {.name = "completion",
          .summary = "Print the script for tab completion in bash",
          .details = "An installed tpusim needs none. Otherwise: source <(tpusim completion)\n",
          .examples = {"> tpusim.bash"},
          .execute = print_completion};
}

}  // namespace tpusim
