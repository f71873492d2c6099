#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "models/base/units.h"

namespace tpusim {

enum class HbmModel : uint8_t { Transfer, Ideal, Command };

enum class RefreshMode : uint8_t { AllBank, PerBank };

/// The parts of an address between the row, which is highest, and the byte within a burst.
enum class AddressField : uint8_t { Channel, Group, Bank, Column };

/// From the most significant to the least.
struct AddressMapping {
  std::array<AddressField, 4> fields{AddressField::Bank, AddressField::Column, AddressField::Group,
                                     AddressField::Channel};
};

/// The defaults are HBM2's, from Ramulator 2's preset. A name that ends in _s holds between bank
/// groups, and one in _l within a group.
struct DramTimings {
  Picoseconds cl{14'000};
  Picoseconds cwl{5'000};
  Picoseconds rcd_read{14'000};
  Picoseconds rcd_write{12'000};
  Picoseconds rp{14'000};
  Picoseconds ras{34'000};
  /// In memory clocks, so these two follow the pin rate.
  int64_t ccd_s = 2;
  int64_t ccd_l = 4;
  Picoseconds rrd_s{4'000};
  Picoseconds rrd_l{4'000};
  Picoseconds faw{15'000};
  Picoseconds wr{16'000};
  Picoseconds wtr_s{6'000};
  Picoseconds wtr_l{8'000};
  Picoseconds rtp{5'000};
  Picoseconds rfc{350'000};
  Picoseconds refi{3'900'000};
  Picoseconds rfc_pb{160'000};
};

struct HbmSpec {
  HbmModel model = HbmModel::Transfer;
  Bytes capacity{int64_t{16} << 30};
  /// What the runtime keeps for itself.
  Bytes reserved;
  /// The host puts inputs straight into on-chip memory, and takes results from there.
  bool weights_only = false;
  /// The peak of all channels together. The pin rate follows from it.
  BytesPerSecond bandwidth{450'000'000'000};
  int64_t stacks = 2;
  /// In each stack, and in each channel.
  int64_t channels = 8;
  int64_t pseudo_channels = 2;
  /// The rest describes one pseudo-channel.
  Bytes bus_width{8};
  /// Transfers on the bus, two a memory clock, that one RD or WR makes.
  int64_t burst_length = 4;
  int64_t bank_groups = 4;
  int64_t banks_per_group = 4;
  Bytes row_size{1024};
  /// Bursts that the controller holds for reading, and as many for writing.
  int64_t queue_depth = 64;
  /// Behind those, each bank's own queue, the only bursts that it chooses among; 0 for none.
  int64_t bank_queue_depth = 0;
  /// After so many hits on its open row, a bank's oldest burst may close it.
  int64_t row_hit_limit = 4;
  /// More writes than this do not wait for a full queue if no read is waiting; 0 if they always do.
  int64_t idle_write_batch = 0;
  AddressMapping mapping;
  RefreshMode refresh = RefreshMode::AllBank;
  DramTimings timing;

  /// What a model may use.
  [[nodiscard]] Bytes usable() const { return std::max(Bytes(0), capacity - reserved); }
  /// Pseudo-channels in all. Each has its own banks and data bus, and is scheduled on its own.
  [[nodiscard]] int64_t buses() const { return stacks * channels * pseudo_channels; }
  /// Data pins in all.
  [[nodiscard]] int64_t pins() const { return 8 * (bus_width * buses()).count(); }
  [[nodiscard]] int64_t banks() const { return bank_groups * banks_per_group; }
  [[nodiscard]] bool refreshes_per_bank() const { return refresh == RefreshMode::PerBank; }
  [[nodiscard]] Bytes burst_bytes() const { return bus_width * burst_length; }
  [[nodiscard]] int64_t burst_clocks() const { return burst_length / 2; }
  [[nodiscard]] double clock_picoseconds() const {
    return 2 * (bus_width * buses()).real() * kPicosecondsPerSecond / bandwidth.real();
  }
  /// A time in whole memory clocks, rounded up.
  [[nodiscard]] int64_t clocks(Picoseconds time) const {
    return static_cast<int64_t>(time.real() / clock_picoseconds() + (1 - 1e-6));
  }
};

}  // namespace tpusim
