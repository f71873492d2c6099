#include "sim/support/file_guard.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "sim/support/error.h"
#include "sim/support/output_file.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

struct Reserved {
  fs::path path;
  std::string flag;
};

std::vector<Reserved>& outputs() {
  static std::vector<Reserved> all;
  return all;
}

bool is_within(const fs::path& inner, const fs::path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

}  // namespace

void reserve_output(const std::string& path, const std::string& flag) {
  std::error_code absent;
  // Writing to a device or a pipe overwrites nothing.
  if (fs::is_other(path, absent)) {
    return;
  }
  const fs::path resolved = output_target(path);
  for (const Reserved& other : outputs()) {
    require(!is_within(resolved, other.path) && !is_within(other.path, resolved) &&
                !fs::equivalent(resolved, other.path, absent),
            "{}: the file is named twice, by {} too; give {} its own", path, other.flag, flag);
  }
  outputs().push_back({resolved, flag});
}

void forget_outputs() { outputs().clear(); }

void note_input(const std::string& path) {
  for (const Reserved& output : outputs()) {
    std::error_code absent;
    require(!fs::equivalent(path, output.path, absent),
            "{}: the file is an input, and {} would replace it; give {} another path", path,
            output.flag, output.flag);
  }
}

}  // namespace tpusim
