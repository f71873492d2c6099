#include "tools/tpusim/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "sim/support/error.h"
#include "sim/support/terminal/printable.h"

namespace tpusim {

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

void check_output_folder(const std::string& folder) {
  std::filesystem::path existing = std::filesystem::absolute(folder);
  std::error_code ignored;
  while (std::filesystem::symlink_status(existing, ignored).type() ==
         std::filesystem::file_type::not_found) {
    existing = existing.parent_path();
  }
  // Permission bits say nothing of read-only mounts or quotas, so only trying tells.
  std::string probe = existing / ".tpusim-XXXXXX";
  if (mkdtemp(probe.data()) == nullptr) {
    throw InputError(folder, fmt::format("cannot write there ({}); give -o a folder that you can "
                                         "write in",
                                         std::strerror(errno)));
  }
  rmdir(probe.c_str());
}

}  // namespace tpusim
