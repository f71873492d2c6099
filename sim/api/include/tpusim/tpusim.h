// The simulator as a library. Names and keys are those of the command line and of result.json.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace tpusim {

/// Bad input. The message names the place, what is wrong and what would be right.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Changes to the chip, each KEY=VALUE as --set takes it. They apply in order.
using Overrides = std::vector<std::string>;

/// The options of `tpusim run` without their dashes: {{"batch", "8"}, {"train", "true"}}.
using Options = std::map<std::string, std::string>;

class Report;

/// Simulates a bundled workload, `matmul:MxNxK` or a file, on a preset or a chip file. Throws
/// Error. SystemC's kernel is global: call this from one thread, outside any SystemC process.
Report run(const std::string& workload, const std::string& chip, const Overrides& overrides = {},
           const Options& options = {});

/// The result of a run. A key is a path into result.json, with dots between its names and
/// positions: "total.cycles", "layers.0.name". An unknown key or the wrong type throws Error.
class Report {
 public:
  [[nodiscard]] double number(const std::string& key) const;
  /// Unlike number(), this is exact above 2^53.
  [[nodiscard]] std::int64_t integer(const std::string& key) const;
  [[nodiscard]] bool boolean(const std::string& key) const;
  [[nodiscard]] std::string text(const std::string& key) const;
  /// The length of a list, such as "layers" or "warnings".
  [[nodiscard]] std::size_t size(const std::string& key) const;
  /// The text that `tpusim run --json` prints.
  [[nodiscard]] std::string json() const;

 private:
  struct Data;
  explicit Report(std::shared_ptr<const Data> data);
  friend Report run(const std::string&, const std::string&, const Overrides&, const Options&);

  std::shared_ptr<const Data> data_;
};

}  // namespace tpusim
