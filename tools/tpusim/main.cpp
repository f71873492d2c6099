// SystemC's own main() is what prints its banner, so the program has this one instead of sc_main.
#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "sim/support/error.h"
#include "sim/support/terminal/text_table.h"
#include "tools/tpusim/output.h"
#include "tools/tpusim/subcommand.h"

namespace tpusim {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

std::string format_overview() {
  std::vector<TextRow> commands;
  std::vector<TextRow> examples;
  for (const Subcommand& command : all_commands()) {
    commands.push_back({std::string(command.name), std::string(command.summary)});
    examples.push_back({fmt::format("tpusim {} {}", command.name, command.examples.at(0))});
  }
  return fmt::format(
      "Usage: tpusim COMMAND [ARGUMENTS]\n\n"
      "A cycle-level simulator of TPU-like systolic-array chips.\n\n"
      "Commands:\n{}\nExamples:\n{}\n"
      "See also 'tpusim COMMAND --help' and 'tpusim --version'.",
      format_text_table(commands, "<<", "  "), format_text_table(examples, "<", "  "));
}

void execute(const std::vector<std::string>& words) {
  if (words.empty()) {
    throw InputError("missing COMMAND\n" + format_overview());
  }
  const std::string& first = words.front();
  const bool wants_help = first == "help" || first == "--help" || first == "-h";
  if (first == "--version") {
    print_output("tpusim " TPUSIM_VERSION "\n");
  } else if (wants_help && words.size() == 1) {
    print_output(format_overview() + "\n");
  } else if (wants_help) {
    dispatch(find_command(words[1]), {"--help"});
  } else {
    dispatch(find_command(first), {words.begin() + 1, words.end()});
  }
}

int fail(int status, std::string_view message) {
  print_message("error", message);
  return status;
}

}  // namespace

}  // namespace tpusim

int main(int argc, char** argv) {
  using tpusim::fail;
  tpusim::handle_signals();
  try {
    tpusim::execute({argv + std::min(argc, 1), argv + argc});
    return 0;
  } catch (const tpusim::InputError& error) {
    return fail(tpusim::kBadInput, error.what());
  } catch (const std::overflow_error& error) {
    return fail(tpusim::kBadInput,
                fmt::format("{}; use a smaller workload or batch", error.what()));
  } catch (const std::bad_alloc&) {
    return fail(tpusim::kFailure, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(tpusim::kFailure, error.what());
  }
}
