// The saved layers of a sweep's points, in DIR/points/layers. A point's layers are too long for a
// worker's reply, and all points' layers may be too long for memory, so each point has a file that
// is named for its key:
//
//   CHECKSUM
//   the point's rows of layers.csv
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tpusim {

class LayerStore {
 public:
  explicit LayerStore(const std::string& folder) : folder_(folder + "/points/layers") {}

  /// Writes the point's file atomically, and throws as write_file() does.
  void save(std::string_view key, const std::string& rows) const;

  /// Whether the point has a file. The file is not read, so it may be damaged.
  [[nodiscard]] bool has(std::string_view key) const;

  /// The point's rows, or nothing if its file is missing or damaged.
  [[nodiscard]] std::optional<std::string> load(std::string_view key) const;

 private:
  [[nodiscard]] std::string path(std::string_view key) const;

  std::string folder_;
};

}  // namespace tpusim
