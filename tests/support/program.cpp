#include "tests/support/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "sim/support/files.h"
#include "tests/support/temp_dir.h"

namespace tpusim {

ProgramRun run_program(std::vector<std::string> command, const ProgramSetting& setting) {
  constexpr size_t kMaxOutputBytes = size_t{1} << 30;
  const TempDir streams;
  const TempDir empty;
  const std::string out = streams.write("out", "");
  const std::string err = streams.write("err", "");
  const std::string& output = setting.output.empty() ? out : setting.output;
  const std::string& folder = setting.folder.empty() ? empty.path() : setting.folder;

  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);

  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child) {
    throw std::system_error(error != 0 ? error : errno, std::generic_category(), command[0]);
  }
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(out, kMaxOutputBytes), read_file(err, kMaxOutputBytes)};
}

ProgramRun run_tpusim(std::vector<std::string> arguments, const ProgramSetting& setting) {
  arguments.insert(arguments.begin(), TPUSIM_PROGRAM);
  return run_program(std::move(arguments), setting);
}

ProgramRun run_script(const std::string& script, const ProgramSetting& setting) {
  return run_program({"bash", "-e", "-o", "pipefail", "-c",
                      "tpusim() { \"$0\" \"$@\"; }\n" + script, TPUSIM_PROGRAM},
                     setting);
}

}  // namespace tpusim
