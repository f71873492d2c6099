#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/compiler/graph_cache.h"
#include "sim/driver/compiled_run.h"
#include "sim/result/result.h"
#include "sim/studies/sweep/sweep.h"

namespace tpusim {

/// Computes the keys of a sweep's points, and simulates them. The sweep must outlive this object.
class PointRunner {
 public:
  explicit PointRunner(const Sweep& sweep);

  /// A hash of everything that decides the point's outcome: the chip, the workload's content, the
  /// options and the program. The same point has the same key in any sweep.
  [[nodiscard]] std::string key(size_t index) const;

  /// Simulates the point, and returns its encoded outcome. Settings that cannot run give an outcome
  /// with an error; this throws only where another try might succeed. If the point runs, its result
  /// is first passed to `use_result`, whose exceptions are not caught.
  std::string run(size_t index, const std::function<void(const Result&)>& use_result);

  /// Loads the point's graph ahead of run(), so that workers which start later all have it.
  void preload(size_t index);

 private:
  struct Content {
    /// Empty if the workload is not a file.
    std::filesystem::path file;
    std::filesystem::file_time_type written;
    std::string digest;
  };

  /// A workload, and the options that set its shapes.
  using GraphKey = std::pair<size_t, std::vector<std::string>>;

  GraphCache& graph(const Point& point);
  void check_unchanged(size_t workload) const;

  const Sweep& sweep_;
  std::string program_;
  std::vector<Content> contents_;
  std::map<GraphKey, GraphCache> graphs_;
  size_t cached_tensors_ = 0;
  /// The last point's run, and the key of its graph in `graphs_`.
  LastRun last_run_;
  GraphKey last_graph_;
};

}  // namespace tpusim
