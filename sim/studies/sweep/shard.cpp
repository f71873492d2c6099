#include "sim/studies/sweep/shard.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

constexpr int64_t kMaxShards = 1'000'000;

struct Launcher {
  const char* rank;
  const char* size;
  const char* ranks_on_node;
};

/// mpirun's variables are checked first, since mpirun may start its daemons with srun. A batch
/// script has SLURM_PROCID and SLURM_NTASKS even though it is one process, so srun is recognised by
/// SLURM_STEP_NUM_TASKS, which only srun sets.
constexpr auto kLaunchers = std::to_array<Launcher>({
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE"},
});

std::optional<size_t> read_number(const Environment& environment, const char* name, int64_t min) {
  const char* text = environment(name);
  return text == nullptr || trim(text).empty()
             ? std::nullopt
             : std::optional(static_cast<size_t>(parse_integer(text, name, min, INT32_MAX)));
}

/// Whether the command was typed in the shell of `srun --pty`. That shell is task 0 of its step,
/// and a command inherits its variables, though no other task runs the command. An MPI launcher
/// that is typed there is the exception, and is recognised by its own variables.
bool is_interactive(const Environment& environment, Process process) {
  const bool in_shell = environment("SLURM_PTY_PORT") != nullptr ||
                        (process.reads_terminal && environment("SLURM_PROCID") != nullptr);
  const auto task = read_number(environment, "SLURM_TASK_PID", 0);
  return in_shell && task != static_cast<size_t>(process.id) &&
         environment("OMPI_COMM_WORLD_SIZE") == nullptr &&
         environment("MPI_LOCALNRANKS") == nullptr;
}

Shard rank_shard(const Environment& environment) {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = read_number(environment, launcher.rank, 0);
    const auto size = read_number(environment, launcher.size, 1);
    if (rank && size) {
      require(*rank < *size, "{} is {} and {} is only {}; give --shard I/N", launcher.rank, *rank,
              launcher.size, *size);
      return {*rank, *size};
    }
  }
  return {};
}

Shard array_shard(const Environment& environment) {
  const auto task = read_number(environment, "SLURM_ARRAY_TASK_ID", 0);
  const auto count = read_number(environment, "SLURM_ARRAY_TASK_COUNT", 1);
  if (!task || !count) {
    return {};
  }
  const size_t first = read_number(environment, "SLURM_ARRAY_TASK_MIN", 0).value_or(0);
  const size_t stated = read_number(environment, "SLURM_ARRAY_TASK_STEP", 1).value_or(1);
  const size_t last =
      read_number(environment, "SLURM_ARRAY_TASK_MAX", 0).value_or(first + (*count - 1) * stated);
  // For a list such as 0,2,4 Slurm states a step of 1.
  const size_t step =
      *count > 1 && last > first ? std::max<size_t>(1, (last - first) / (*count - 1)) : 1;
  require(last == first + (*count - 1) * step && *task >= first && *task <= last &&
              (*task - first) % step == 0,
          "the job array's tasks are not evenly spaced, so none can tell its share; use a range "
          "such as --array=0-{}, or give --shard I/N",
          *count - 1);
  return {(*task - first) / step, *count};
}

/// The number of ranks on this node. Slurm lists the counts of all nodes, as in "4(x2),3", and the
/// largest is used. If the launcher gives no count, all ranks are assumed to share the node.
size_t ranks_on_node(const Environment& environment) {
  const size_t ranks = rank_shard(environment).count;
  for (const Launcher& launcher : kLaunchers) {
    if (const char* list = environment(launcher.ranks_on_node); list != nullptr && *list != 0) {
      int64_t most = 1;
      for (const std::string_view item : split(list, ',')) {
        most = std::max(most, parse_integer(split(item, '(')[0], launcher.ranks_on_node, 0));
      }
      return std::min(ranks, static_cast<size_t>(most));
    }
  }
  return ranks;
}

size_t affinity_cores(pid_t process) {
  cpu_set_t cores{};
  return sched_getaffinity(process, sizeof cores, &cores) == 0
             ? static_cast<size_t>(CPU_COUNT(&cores))
             : std::max(1U, std::thread::hardware_concurrency());
}

size_t quota_cores() {
  size_t quota = 0;
  size_t period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  return period > 0 ? (quota + period - 1) / period : kMaxJobs;
}

}  // namespace

Shard parse_shard(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, '/');
  require(parts.size() == 2, "--shard: expected I/N, such as 1/4, but found {}", quote(text));
  const int64_t count = parse_integer(parts[1], "--shard: N", 1, kMaxShards);
  const int64_t index = parse_integer(parts[0], "--shard: I", 0, count);
  return {static_cast<size_t>(index % count), static_cast<size_t>(count)};
}

Shard detect_shard(const Environment& environment, Process process) {
  const Shard task = array_shard(environment);
  const Shard rank = is_interactive(environment, process) ? Shard{} : rank_shard(environment);
  return {task.index * rank.count + rank.index, task.count * rank.count};
}

/// A launcher binds each rank to a subset of its own cores, so the parent process's affinity gives
/// the cores of the node.
Cores usable_cores() {
  const size_t own = affinity_cores(0);
  const size_t quota = quota_cores();
  return {std::min(own, quota), std::min(std::max(own, affinity_cores(getppid())), quota)};
}

size_t default_jobs(const Environment& environment, Cores cores) {
  const size_t node =
      std::min(cores.node, read_number(environment, "SLURM_CPUS_ON_NODE", 1).value_or(kMaxJobs));
  const size_t granted = read_number(environment, "SLURM_CPUS_PER_TASK", 1).value_or(kMaxJobs);
  return std::max<size_t>(1, std::min({cores.own, granted, node / ranks_on_node(environment)}));
}

Shard choose_shard(const std::optional<std::string>& given) {
  return given ? parse_shard(*given)
               : detect_shard(std::getenv, {getpid(), isatty(STDIN_FILENO) == 1});
}

size_t choose_jobs(const std::optional<std::string>& given) {
  return given ? static_cast<size_t>(parse_integer(*given, "--jobs", 1, kMaxJobs))
               : default_jobs(std::getenv, usable_cores());
}

}  // namespace tpusim
