// The saved points of a sweep, in DIR/points. Every process appends to a new file of its own, so
// that writers need no lock, even on a network file system, and nothing follows a torn record.
//
//   tpusim sweep format 1
//   CHECKSUM <tab> KEY <tab> done|retry <tab> OUTCOME
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "sim/support/descriptor.h"

namespace tpusim {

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
