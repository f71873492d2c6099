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

/// The order of the address fields, from the most significant to the least.
struct AddressMapping {
  std::array<AddressField, 4> fields{AddressField::Bank, AddressField::Column, AddressField::Group,
                                     AddressField::Channel};

  bool operator==(const AddressMapping&) const = default;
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
  /// tCCD_S and tCCD_L are in memory clocks, so they scale with the pin rate.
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

  bool operator==(const DramTimings&) const = default;
};

struct HbmSpec {
  HbmModel model = HbmModel::Transfer;
  Bytes capacity{int64_t{16} << 30};
  /// The part of the capacity that the runtime keeps for itself.
  Bytes reserved;
  /// Only weights are in this memory. The host puts inputs straight into on-chip memory, and takes
  /// results from there.
  bool weights_only = false;
  /// The peak bandwidth of all channels together. The pin rate is derived from it.
  BytesPerSecond bandwidth{450'000'000'000};
  int64_t stacks = 2;
  /// Channels in each stack, and pseudo-channels in each channel.
  int64_t channels = 8;
  int64_t pseudo_channels = 2;
  /// The remaining fields describe one pseudo-channel.
  Bytes bus_width{8};
  /// The number of bus transfers that one RD or WR makes. The bus makes two in each memory clock.
  int64_t burst_length = 4;
  int64_t bank_groups = 4;
  int64_t banks_per_group = 4;
  Bytes row_size{1024};
  /// The depth, in bursts, of the controller's read queue and of its write queue.
  int64_t queue_depth = 64;
  /// The depth of each bank's own queue, which the read and write queues feed. The scheduler
  /// chooses only among bursts in these per-bank queues. 0 if there are none.
  int64_t bank_queue_depth = 0;
  /// The number of hits on a bank's open row after which the bank's oldest burst may close the row.
  int64_t row_hit_limit = 4;
  /// If no read is waiting and more than this many writes are, the writes start without waiting for
  /// their queue to fill. With 0, writes always wait for a full queue.
  int64_t idle_write_batch = 0;
  AddressMapping mapping;
  RefreshMode refresh = RefreshMode::AllBank;
  DramTimings timing;

  /// The capacity that is left for the workload.
  [[nodiscard]] Bytes usable() const { return std::max(Bytes(0), capacity - reserved); }
  /// The total number of pseudo-channels. Each has its own banks and data bus, and is scheduled
  /// independently.
  [[nodiscard]] int64_t buses() const { return stacks * channels * pseudo_channels; }
  /// The total number of data pins.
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

  bool operator==(const HbmSpec&) const = default;
};

}  // namespace tpusim
