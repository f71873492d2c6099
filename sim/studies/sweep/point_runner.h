#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/studies/sweep/sweep.h"

namespace tpusim {

/// Names and simulates the points of one sweep, which must outlive it.
class PointRunner {
 public:
  explicit PointRunner(const Sweep& sweep);

  /// Stands for all that decides the point's outcome: chip, workload content, options and program.
  /// It is the same in any sweep that has the point.
  [[nodiscard]] std::string key(size_t index) const;

  /// The point's outcome, encoded. Settings that cannot run are an outcome too: this throws only
  /// where another try might succeed.
  std::string run(size_t index);

 private:
  struct Content {
    /// Empty if the workload is not a file.
    std::filesystem::path file;
    std::filesystem::file_time_type written;
    std::string digest;
  };

  const Graph& graph(const Point& point);
  void check_unchanged(size_t workload) const;

  const Sweep& sweep_;
  std::string program_;
  std::vector<Content> contents_;
  /// By workload and the options that shape it.
  std::map<std::pair<size_t, std::vector<std::string>>, Graph> graphs_;
  size_t cached_tensors_ = 0;
};

}  // namespace tpusim
