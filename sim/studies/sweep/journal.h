// The saved points of a sweep, in DIR/points. Every process appends to a new file of its own, so
// that writers need no lock, even on a network file system, and nothing follows a torn record.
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

/// 36 characters that stand for the bytes.
std::string digest(std::string_view bytes);

/// Of a file of any size. Throws InputError if it cannot be read.
std::string file_digest(const std::string& path);

/// Changes whenever the running program's code or bundled files do.
std::string program_digest();

/// Numbers keep every bit, and text is made printable. There is no line end.
std::string encode_outcome(const SweepPoint& point);

/// Whether the line has the fields that decode_outcome needs.
bool is_outcome(std::string_view line);
SweepPoint decode_outcome(std::string_view line);

struct Record {
  std::string_view key;
  /// The outcome is a crash, which another try might avoid.
  bool retry = false;
  std::string_view outcome;
};

class Journal {
 public:
  explicit Journal(const std::string& folder) : folder_(folder + "/points") {}

  /// Visits the intact records of every process. Throws InputError if the format is newer.
  void read(const std::function<void(const Record&)>& visit) const;

  /// On return the record outlives this process. Throws std::system_error if the disk is full.
  void append(const Record& record);

  /// Makes the records outlive the machine, and shows them to other machines.
  void sync();

  /// Waits until no other process holds the folder's lock, and holds it while the result lives.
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
