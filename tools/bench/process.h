// A program as a child of a benchmark.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace tpusim {

/// Nothing if the program, which is the first of the words, could not start.
std::optional<pid_t> start_process(std::vector<std::string> words,
                                   const std::string& output = "/dev/null");

/// An empty folder, for as long as this lives.
class ScratchFolder {
 public:
  ScratchFolder() { std::filesystem::create_directory(path_); }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string operator/(const char* name) const { return path_ / name; }

 private:
  std::filesystem::path path_ = std::filesystem::temp_directory_path() /
                                ("tpusim-bench-" + std::to_string(std::random_device()()));
};

}  // namespace tpusim
