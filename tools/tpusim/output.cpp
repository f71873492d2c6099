#include "tools/tpusim/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "sim/support/error.h"
#include "sim/support/file_guard.h"
#include "sim/support/output_file.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

std::atomic<const char*> interrupt_message = "";

void end_by(int number) {
  OutputFile::remove_temporaries();
  if (number == SIGINT) {
    [[maybe_unused]] const ssize_t written =
        write(STDERR_FILENO, interrupt_message, std::strlen(interrupt_message));
  }
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

void check_output_folder(const std::string& folder, const std::string& flag) {
  fs::path existing = fs::absolute(folder);
  std::error_code ignored;
  while (fs::symlink_status(existing, ignored).type() == fs::file_type::not_found) {
    existing = existing.parent_path();
  }
  // Permission bits say nothing of read-only mounts or quotas, so only trying tells.
  std::string probe = existing / ".tpusim-XXXXXX";
  if (mkdtemp(probe.data()) == nullptr) {
    throw InputError(folder, fmt::format("cannot write there ({}); give {} a folder that you can "
                                         "write in",
                                         std::strerror(errno), flag == "--output" ? "-o" : flag));
  }
  rmdir(probe.c_str());
}

/// The temporary file goes beside the target of any symbolic link, so that folder must be writable.
void guard_file(const fs::path& path, const std::string& flag) {
  std::error_code absent;
  if (!fs::is_other(path, absent)) {
    const fs::path file = fs::is_symlink(path, absent) ? fs::path(output_target(path)) : path;
    check_output_folder(fs::absolute(file).parent_path(), flag);
    reserve_output(path, flag);
  }
}

}  // namespace

void print_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void print_message(std::string_view kind, std::string_view text) {
  std::fputs(fmt::format("tpusim: {}: {}\n", kind, printable_lines(text)).c_str(), stderr);
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    print_message("warning", warning);
  }
}

void guard_output(const std::string& path, const std::string& flag,
                  const std::vector<std::string_view>& files) {
  std::error_code absent;
  if (!files.empty()) {
    check_output_folder(path, flag);
    for (const std::string_view name : files) {
      guard_file(fs::path(path) / name, flag);
    }
  } else {
    require(fs::path(path).has_filename() && !fs::is_directory(path, absent),
            "{}: {} is not the name of a file", flag, quote(path));
    guard_file(path, flag);
  }
}

void set_interrupt_message(const char* message) { interrupt_message = message; }

void handle_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXCPU}) {
    // What the parent chose to ignore, as nohup does, stays ignored.
    if (std::signal(number, end_by) == SIG_IGN) {
      static_cast<void>(std::signal(number, SIG_IGN));
    }
  }
  // A limit on file size then fails a write, as a full disk does.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

}  // namespace tpusim
