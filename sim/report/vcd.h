// Waveforms of one core: its PE grids and, on a clocked chip, its other units.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "models/array/grid_observer.h"
#include "models/base/clock.h"
#include "models/kernel/signal_observer.h"
#include "models/numerics/data_type.h"

namespace tpusim {

/// A range that includes both ends. Without `last`, it extends to the last index.
struct IndexRange {
  int64_t first = 0;
  std::optional<int64_t> last;
};

/// Error messages name the ranges by their flags, --vcd-cycles, --vcd-arrays, --vcd-rows and
/// --vcd-cols, and write them as FIRST:LAST.
struct VcdOptions {
  IndexRange cycles;
  /// At an `mxu.rate` of n, each array is simulated as n grids, and this range counts grids.
  IndexRange arrays;
  IndexRange rows;
  IndexRange cols;
  /// The type that the arrays multiply. Values are shown as reals, or for int8 as integers.
  DataType type = DataType::BFloat16;
  int64_t max_bytes = int64_t{512} << 20;
};

inline constexpr int64_t kMaxVcdPes = 4096;

/// Streams the registers of the selected PEs, and the edge signals of their rows and columns. As a
/// SignalObserver it adds the other units, and the cycles in which the arrays are idle. Throws
/// InputError if a range is outside the arrays or the run, if more than kMaxVcdPes PEs are
/// selected, or if the file outgrows `max_bytes`.
class VcdWriter : public GridObserver, public SignalObserver {
 public:
  VcdWriter(const std::string& path, const MxuSpec& mxu, Clock clock, const VcdOptions& options);
  ~VcdWriter() override;

  void on_cycle(const GridSnapshot& snapshot) override;
  void on_stall(Cycles cycle) override;
  void declare(std::string_view scope, const std::string& name, Read read) override;
  void sample(Cycles cycle) override;

  /// Call this after the run. The file does not appear until then.
  void finish();

 private:
  class Dump;
  std::unique_ptr<Dump> dump_;
};

}  // namespace tpusim
