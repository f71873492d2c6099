#include "tools/tpusim/subcommand.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "sim/support/error.h"
#include "sim/support/text.h"
#include "tools/tpusim/output.h"

namespace tpusim {
namespace {

namespace po = boost::program_options;

// A prefix that is unique today would stop being so when an option is added.
constexpr int kStyle =
    po::command_line_style::default_style & ~po::command_line_style::allow_guessing;

void add_flag(po::options_description& group, const Flag& flag) {
  const std::string names =
      std::string(flag.name) + (flag.letter != 0 ? std::string{',', flag.letter} : "");
  const std::string help(flag.help);
  if (flag.placeholder.empty()) {
    group.add_options()(names.c_str(), help.c_str());
  } else {
    group.add_options()(names.c_str(),
                        po::value<std::string>()->value_name(std::string(flag.placeholder)),
                        help.c_str());
  }
}

/// A group for each purpose, in the order in which they first appear.
po::options_description describe(const Subcommand& command) {
  std::vector<Flag> flags = command.flags;
  flags.push_back({.name = "help",
                   .help = "print this help",
                   .letter = 'h',
                   .purpose = flags.empty() ? Flag().purpose : flags.back().purpose});
  po::options_description all;
  while (!flags.empty()) {
    const std::string_view purpose = flags.front().purpose;
    po::options_description group{std::string(purpose)};
    for (const Flag& flag : flags) {
      if (flag.purpose == purpose) {
        add_flag(group, flag);
      }
    }
    all.add(group);
    std::erase_if(flags, [&](const Flag& flag) { return flag.purpose == purpose; });
  }
  return all;
}

std::string usage(const Subcommand& command) {
  return fmt::format("tpusim {} {}{}[OPTIONS]", command.name, command.operands,
                     command.operands.empty() ? "" : " ");
}

std::string format_help(const Subcommand& command) {
  std::ostringstream help;
  help << "Usage: " << usage(command) << "\n\n" << command.summary << ".\n";
  help << command.details << describe(command) << "\nExamples:\n";
  for (const std::string_view example : command.examples) {
    help << "  " << trim(fmt::format("tpusim {} {}", command.name, example)) << "\n";
  }
  return help.str();
}

[[noreturn]] void refuse(const Subcommand& command, const std::string& problem) {
  throw InputError(
      fmt::format("{}\nUsage: {}\nSee 'tpusim {} --help'.", problem, usage(command), command.name));
}

std::string unknown_flag(const Subcommand& command, const std::string& word) {
  std::vector<std::string> names{"--help"};
  for (const Flag& flag : command.flags) {
    names.push_back(fmt::format("--{}", flag.name));
  }
  return unknown_name("option", split(word, '=').front(),
                      std::vector<std::string_view>(names.begin(), names.end()));
}

Arguments parse(const Subcommand& command, const std::vector<std::string>& words) {
  const po::options_description description = describe(command);
  std::vector<po::option> parsed;
  try {
    po::command_line_parser parser(words);
    parsed = parser.options(description).style(kStyle).allow_unregistered().run().options;
  } catch (const po::error& error) {
    refuse(command, error.what());
  }
  Arguments arguments;
  for (const po::option& option : parsed) {
    if (option.unregistered) {
      refuse(command, unknown_flag(command, option.original_tokens.at(0)));
    }
    auto& values =
        option.position_key >= 0 ? arguments.operands : arguments.flags[option.string_key];
    values.push_back(option.value.empty() ? "true" : option.value.front());
  }
  return arguments;
}

void check(const Subcommand& command, const Arguments& arguments) {
  if (arguments.operands.size() < command.min_operands) {
    refuse(command, fmt::format("missing {}", command.operands));
  }
  if (arguments.operands.size() > command.max_operands) {
    refuse(command, "unexpected argument " + quote(arguments.operands[command.max_operands]));
  }
  for (const Flag& flag : command.flags) {
    const std::vector<std::string> values = arguments.values(flag.name);
    if (values.size() > 1 && !flag.repeatable) {
      refuse(command,
             fmt::format("--{} is given {} times; give it once", flag.name, values.size()));
    }
    if (std::ranges::count(values, "") > 0) {
      refuse(command, fmt::format("--{} is empty; give it {}", flag.name, flag.placeholder));
    }
  }
}

void prepare(const Subcommand& command, const Arguments& arguments) {
  check(command, arguments);
  for (const Output& output : command.outputs) {
    if (const std::optional<std::string> path = arguments.value(output.flag)) {
      guard_output(*path, fmt::format("--{}", output.flag), output.files);
    }
  }
}

}  // namespace

Arguments parse_options(const Subcommand& command, const std::string& line) {
  if (std::ranges::count(line, '"') % 2 + std::ranges::count(line, '\'') % 2 > 0) {
    throw InputError("a quote in the options is never closed; close or remove it");
  }
  Arguments arguments = parse(command, po::split_unix(line, " \t", "'\"", ""));
  if (arguments.has("help")) {
    refuse(command, "--help does not describe a run; remove it");
  }
  check(command, arguments);
  return arguments;
}

void dispatch(const Subcommand& command, const std::vector<std::string>& words) {
  const Arguments arguments = parse(command, words);
  if (arguments.has("help")) {
    print_output(format_help(command));
    return;
  }
  prepare(command, arguments);
  if (command.answer == nullptr) {
    command.execute(arguments);
    return;
  }
  const Answer answer = command.answer(arguments);
  print_warnings(answer.warnings);
  print_output(arguments.has("json") ? answer.json() : answer.text());
}

void check_flags(const Subcommand& command, const std::vector<Setting>& flags) {
  Arguments arguments{.operands = std::vector<std::string>(command.min_operands)};
  for (const auto& [name, value] : flags) {
    if (std::ranges::count(command.flags, name, &Flag::name) == 0) {
      refuse(command, unknown_flag(command, "--" + name));
    }
    arguments.flags[name].push_back(setting_text(value));
  }
  prepare(command, arguments);
}

Subcommand find_command(const std::string& name) {
  std::vector<std::string_view> names;
  for (const Subcommand& command : all_commands()) {
    if (command.name == name) {
      return command;
    }
    names.push_back(command.name);
  }
  throw InputError(unknown_name("command", name, names));
}

std::vector<Subcommand> all_commands() {
  return {run_command(),     fit_command(),       serving_command(),  sweep_command(),
          matmul_command(),  dram_command(),      scalesim_command(), validate_command(),
          compare_command(), import_command(),    compile_command(),  list_command(),
          show_command(),    completion_command()};
}

}  // namespace tpusim
