// How the processes of a cluster job divide a sweep. They never talk: each learns its place from
// the variables that its launcher sets.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

namespace tpusim {

inline constexpr size_t kMaxJobs = 4096;

struct Shard {
  /// From 0.
  size_t index = 0;
  size_t count = 1;

  /// Points are dealt out in rounds, each beginning one shard further on, so that no shard gets
  /// all the slow values of an axis.
  [[nodiscard]] bool owns(size_t point) const { return (point + point / count) % count == index; }
  bool operator==(const Shard&) const = default;
};

/// A variable's value, or nullptr, as from getenv.
using Environment = std::function<const char*(const char*)>;

/// "I/N". Shard N is shard 0, so that counting from 0 and from 1 both cover a sweep.
Shard parse_shard(const std::string& text);

struct Process {
  int id = 0;
  bool reads_terminal = false;
};

/// The share of this rank of mpirun or srun, within that of this task of a Slurm job array.
Shard detect_shard(const Environment& environment, Process process = {});

struct Cores {
  /// Those that this process may run on.
  size_t own = 1;
  /// Those that it shares with the other ranks on its machine.
  size_t node = 1;
};

/// Heeds CPU affinity and a container's quota.
Cores usable_cores();

/// As many workers as leave a core for each worker of each rank on this machine.
size_t default_jobs(const Environment& environment, Cores cores);

/// The shard that `--shard` names if it is given, and otherwise the one that the launcher assigns.
Shard choose_shard(const std::optional<std::string>& given);

/// The number that `--jobs` names if it is given, and otherwise default_jobs() on this machine.
size_t choose_jobs(const std::optional<std::string>& given);

}  // namespace tpusim
