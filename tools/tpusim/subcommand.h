// A subcommand, as data. Each has a file of its own and a row in subcommand.cpp.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/config/chip_config.h"

namespace tpusim {

struct Flag {
  std::string_view name;
  /// What stands for the value in the help. Empty for a switch, whose value is "true" when given.
  std::string_view placeholder;
  std::string_view help;
  /// The one-letter form, if any.
  char letter = 0;
  bool repeatable = false;
  /// The heading that the help lists it under.
  std::string_view purpose = "Options";
};

struct Arguments {
  std::vector<std::string> operands;
  /// By flag name, in the order given.
  std::map<std::string, std::vector<std::string>, std::less<>> flags;

  [[nodiscard]] bool has(std::string_view name) const { return flags.contains(name); }
  [[nodiscard]] std::vector<std::string> values(std::string_view name) const {
    return has(name) ? flags.find(name)->second : std::vector<std::string>();
  }
  [[nodiscard]] std::optional<std::string> value(std::string_view name) const {
    return has(name) ? std::optional(values(name).front()) : std::nullopt;
  }
};

/// A flag that names where to write.
struct Output {
  std::string_view flag;
  /// If it names a folder, the files that go there.
  std::vector<std::string_view> files;
};

/// What a command found. Each form is written only when it is wanted, and some commands lack some.
struct Answer {
  std::vector<std::string> warnings;
  std::function<std::string()> text;
  std::function<std::string()> json;
};

struct Subcommand {
  std::string_view name;
  std::string_view summary;
  /// As in the usage line: "WORKLOAD".
  std::string_view operands;
  size_t min_operands = 0;
  size_t max_operands = 0;
  /// Lines that explain the operands.
  std::string_view details;
  std::vector<Flag> flags;
  /// They are checked before `execute`, and none may then be read.
  std::vector<Output> outputs;
  /// Each is what follows "tpusim NAME ".
  std::vector<std::string_view> examples;
  /// A command has one of these: it prints for itself, or gives an answer for dispatch() to print.
  /// Failure is an exception.
  void (*execute)(const Arguments& arguments) = nullptr;
  Answer (*answer)(const Arguments& arguments) = nullptr;
};

Subcommand run_command();
Subcommand compile_command();
Subcommand fit_command();
Subcommand serving_command();
Subcommand sweep_command();
Subcommand matmul_command();
Subcommand dram_command();
Subcommand scalesim_command();
Subcommand validate_command();
Subcommand compare_command();
Subcommand import_command();
Subcommand list_command();
Subcommand show_command();

/// Flags in one line of text, which is split at spaces outside quotes. Throws InputError.
Arguments parse_options(const Subcommand& command, const std::string& line);

/// Executes the command with the words after its name, or prints its help. Throws InputError on
/// bad usage.
void dispatch(const Subcommand& command, const std::vector<std::string>& words);

/// For a caller that has named values in place of a command line. Refuses what dispatch() would:
/// an unknown, repeated or empty flag, or an output that cannot be written.
void check_flags(const Subcommand& command, const std::vector<Setting>& flags);

/// Throws InputError.
Subcommand find_command(const std::string& name);

/// In the order of the help.
std::vector<Subcommand> all_commands();

/// Describes all the others.
Subcommand completion_command();

}  // namespace tpusim
