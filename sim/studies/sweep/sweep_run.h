#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sim/studies/sweep/journal.h"
#include "sim/studies/sweep/layer_store.h"
#include "sim/studies/sweep/point_runner.h"
#include "sim/studies/sweep/report/sweep_result.h"
#include "sim/studies/sweep/shard.h"
#include "sim/support/output_file.h"

namespace tpusim {

struct MergedSweep {
  /// The number of points that no shard has saved yet. The other fields are valid only if it is 0.
  size_t missing = 0;
  SweepResult result;
  /// Whether results.csv was written. It is not if it already had this content.
  bool written = false;
  /// The paths under which an earlier results.csv with other content, and its layers, are kept.
  std::vector<std::string> kept;
};

/// One process's work on a sweep, in a folder that other processes may share. The sweep must
/// outlive this object.
class SweepRun {
 public:
  /// A plain sweep starts with all of its designs, and a search with none. With `with_layers`, a
  /// point that ran counts as saved only if its layers are saved too.
  SweepRun(const Sweep& sweep, const std::string& folder, bool with_layers = false);

  /// Adds a design to those that are run and reported.
  void add_design(size_t design);

  /// The outcome of a point that is saved, with its settings. Throws InputError if it was altered.
  [[nodiscard]] SweepPoint row(size_t point) const;

  /// The sweep's description, with no points.
  [[nodiscard]] const SweepResult& outline() const { return outline_; }

  /// The shard's points that are not saved, or that crashed.
  [[nodiscard]] std::vector<size_t> pending(Shard shard) const;
  [[nodiscard]] bool is_pending(size_t point) const;

  /// Saves each point as it finishes, and then calls `progress` with the fraction of points that
  /// are done.
  void run(std::vector<size_t> points, size_t jobs, const std::function<void(double)>& progress);

  /// Gathers the points of all shards. If none is missing, writes results.csv, report.html and,
  /// with layers, results-layers.csv.
  [[nodiscard]] MergedSweep merge();

  [[nodiscard]] std::string results_path() const { return folder_ + "/results.csv"; }
  [[nodiscard]] std::string layers_path() const { return folder_ + "/results-layers.csv"; }

 private:
  struct Saved {
    bool retry = false;
    std::string outcome;
  };

  void read_journal();
  [[nodiscard]] bool needs_layers(std::string_view outcome) const;
  void write_layers(const SweepResult& result, OutputFile& file) const;
  void keep_earlier_results(MergedSweep& merged) const;
  void publish(MergedSweep& merged) const;

  const Sweep& sweep_;
  std::string folder_;
  PointRunner runner_;
  Journal journal_;
  LayerStore layers_;
  bool with_layers_;
  SweepResult outline_;
  /// The journal key of each point, by its number in the whole grid.
  std::map<size_t, std::string> keys_;
  /// The outcomes in the journal, by their keys.
  std::map<std::string, Saved, std::less<>> saved_;
};

}  // namespace tpusim
