// The saved points of a sweep, in DIR/points. Every process appends to a new file of its own, so
// that writers need no lock, even on a network file system, and no record is ever appended after a
// partly written one.
//
//   tpusim sweep format 2
//   CHECKSUM <tab> KEY <tab> done|retry <tab> OUTCOME
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "sim/studies/sweep/report/sweep_result.h"
#include "sim/support/descriptor.h"

namespace tpusim {

/// A hash of the bytes, as 36 characters.
std::string digest(std::string_view bytes);

/// The hash of a file of any size. Throws InputError if the file cannot be read.
std::string file_digest(const std::string& path);

/// A hash that changes whenever the simulator's code or its bundled files do.
std::string program_digest();

/// A point's outcome as one line, without a line end. Numbers keep every bit, and text is made
/// printable.
std::string encode_outcome(const SweepPoint& point);

/// Whether the line has the fields that decode_outcome needs.
bool is_outcome(std::string_view line);
SweepPoint decode_outcome(std::string_view line);

struct Record {
  std::string_view key;
  /// Whether the point crashed, so that it should be tried again.
  bool retry = false;
  std::string_view outcome;
};

class Journal {
 public:
  explicit Journal(const std::string& folder) : folder_(folder + "/points") {}

  /// Visits the intact records of every process. Throws InputError if the format is newer.
  void read(const std::function<void(const Record&)>& visit) const;

  /// Once this returns, the record survives a crash of the process. Throws std::system_error if the
  /// disk is full.
  void append(const Record& record);

  /// Flushes the records to disk, so that they survive a crash of the machine and other machines
  /// can see them.
  void sync();

  /// Waits for the folder's lock. The lock is held until the returned descriptor is destroyed.
  [[nodiscard]] Descriptor lock() const;

 private:
  void open_file();
  void write_all(std::string_view bytes);
  [[noreturn]] void fail() const;

  std::string folder_;
  Descriptor file_;
  std::chrono::steady_clock::time_point synced_ = std::chrono::steady_clock::now();
};

}  // namespace tpusim
