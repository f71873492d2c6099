#include "sim/studies/sweep/layer_store.h"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

#include "sim/studies/sweep/journal.h"
#include "sim/support/files.h"

namespace tpusim {

void LayerStore::save(std::string_view key, const std::string& rows) const {
  write_file(path(key), fmt::format("{}\n{}", digest(rows), rows));
}

bool LayerStore::has(std::string_view key) const {
  std::error_code absent;
  return std::filesystem::is_regular_file(path(key), absent);
}

std::optional<std::string> LayerStore::load(std::string_view key) const {
  std::ifstream file(path(key), std::ios::binary);
  std::string sum;
  std::getline(file, sum);
  std::ostringstream rows;
  rows << file.rdbuf();
  return sum == digest(rows.view()) ? std::optional(rows.str()) : std::nullopt;
}

std::string LayerStore::path(std::string_view key) const {
  return fmt::format("{}/{}", folder_, key);
}

}  // namespace tpusim
