// How the processes of a cluster job divide a sweep. They exchange no messages: each process finds
// its shard from the environment variables that its launcher sets.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

namespace tpusim {

inline constexpr size_t kMaxJobs = 4096;

struct Shard {
  /// The index counts from 0.
  size_t index = 0;
  size_t count = 1;

  /// Points are assigned round-robin, and each round starts one shard later, so that no shard gets
  /// all the slow values of an axis.
  [[nodiscard]] bool owns(size_t point) const { return (point + point / count) % count == index; }
  bool operator==(const Shard&) const = default;
};

/// Returns an environment variable's value, or nullptr, as getenv does.
using Environment = std::function<const char*(const char*)>;

/// Parses "I/N". Shard N is shard 0, so that counting from 0 and from 1 both cover a sweep.
Shard parse_shard(const std::string& text);

struct Process {
  int id = 0;
  bool reads_terminal = false;
};

/// The shard of this process, from its rank under mpirun or srun and its task in a Slurm job array.
/// With both, the ranks divide the task's share.
Shard detect_shard(const Environment& environment, Process process = {});

struct Cores {
  /// The cores that this process may run on.
  size_t own = 1;
  /// The cores that this process shares with the other ranks on its machine.
  size_t node = 1;
};

/// Counts the cores that CPU affinity and a container's quota allow.
Cores usable_cores();

/// The largest number of workers for which every worker of every rank on this machine has its own
/// core.
size_t default_jobs(const Environment& environment, Cores cores);

/// The shard that `--shard` names if it is given, and otherwise the one that the launcher assigns.
Shard choose_shard(const std::optional<std::string>& given);

/// The number that `--jobs` names if it is given, and otherwise default_jobs() on this machine.
size_t choose_jobs(const std::optional<std::string>& given);

}  // namespace tpusim
