// A Value Change Dump (IEEE 1364) of signals that change on the edges of one clock.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/base/clock.h"
#include "sim/support/output_file.h"

namespace tpusim {

class VcdFile {
 public:
  /// The value of a Real is the bits of a float.
  enum class Kind : uint8_t { Bit, Integer, Real, Count };

  VcdFile(const std::string& path, Clock clock);

  /// Declarations come before the first cycle.
  void enter(std::string_view scope);
  void leave();
  void declare_clock();
  /// Returns the signal's number. Its value starts at 0.
  size_t declare(std::string_view name, Kind kind);

  void set(size_t signal, uint64_t value) { signals_[signal].value = value; }
  /// Writes the values that have changed, from the clock edge that begins `cycle`.
  void write_cycle(Cycles cycle);

  [[nodiscard]] bool has_cycles() const { return end_.has_value(); }
  [[nodiscard]] int64_t bytes() const { return bytes_; }
  /// The file does not appear until this call.
  void commit();

 private:
  struct Signal {
    Kind kind;
    std::string code;
    uint64_t value = 0;
    std::optional<uint64_t> shown;
  };

  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(fmt::appender(text_), format, std::forward<Args>(args)...);
  }
  void print_value(const Signal& signal);
  void flush();

  Clock clock_;
  OutputFile file_;
  std::vector<Signal> signals_;
  fmt::memory_buffer text_;
  int64_t bytes_ = 0;
  /// When the last written cycle ends.
  std::optional<Picoseconds> end_;
};

}  // namespace tpusim
