#include "sim/support/worker_pool.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>
#include <system_error>
#include <vector>

#include "sim/support/descriptor.h"
#include "sim/support/interrupt.h"

namespace tpusim {
namespace {

using Work = std::function<std::string(size_t)>;

/// A reply is one packet: kDone or kThrew, followed by the text. Only an error message could exceed
/// this size, and it is then cut short.
constexpr size_t kMaxPacketBytes = 65536;
constexpr char kDone = '+';
constexpr char kThrew = '-';

void check(bool succeeded, const char* what) {
  if (!succeeded) {
    throw std::system_error(errno, std::generic_category(), what);
  }
}

std::string attempt(const Work& work, size_t task) {
  try {
    return kDone + work(task);
  } catch (const std::bad_alloc&) {
    return kThrew + std::string("the host is out of memory");
  } catch (const std::exception& error) {
    return kThrew + std::string(error.what());
  }
}

/// The worker's main loop. It ends with _exit, since the destructors and buffers that it inherited
/// belong to the parent.
[[noreturn]] void worker_loop(int socket, pid_t parent, const Work& work) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Ctrl-C reaches the whole process group. Workers ignore it, so that the parent handles it and
  // does not mistake it for a crash.
  static_cast<void>(std::signal(SIGINT, SIG_IGN));
  set_interrupt_check(nullptr);
  size_t task = 0;
  while (getppid() == parent && recv(socket, &task, sizeof task, 0) > 0) {
    const std::string packet = attempt(work, task);
    send(socket, packet.data(), std::min(packet.size(), kMaxPacketBytes), MSG_NOSIGNAL);
  }
  _exit(0);
}

class Worker {
 public:
  explicit Worker(const Work& work) {
    std::array<int, 2> ends{};
    check(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0,
          "cannot start a worker; try a smaller -j");
    socket_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    const pid_t parent = getpid();
    process_ = fork();
    check(process_ >= 0, "cannot start a worker; try a smaller -j");
    if (process_ == 0) {
      worker_loop(theirs.get(), parent, work);
    }
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    if (process_ > 0) {
      kill(process_, SIGKILL);
      waitpid(process_, nullptr, 0);
    }
  }

  [[nodiscard]] int socket() const { return socket_.get(); }
  [[nodiscard]] size_t task() const { return task_; }

  /// Sends a task. A failure is ignored here, since take_reply() reports a dead worker.
  void start(size_t task) {
    task_ = task;
    send(socket(), &task, sizeof task, MSG_NOSIGNAL);
  }

  Reply take_reply() {
    std::string packet(kMaxPacketBytes, '\0');
    const ssize_t size = recv(socket(), packet.data(), packet.size(), 0);
    if (size > 0) {
      return {packet[0] == kThrew, packet.substr(1, static_cast<size_t>(size) - 1)};
    }
    int status = 0;
    waitpid(std::exchange(process_, 0), &status, 0);
    return {true, WIFSIGNALED(status)
                      ? fmt::format("the worker died of signal {} ({})", WTERMSIG(status),
                                    strsignal(WTERMSIG(status)))
                      : fmt::format("the worker exited with status {}", WEXITSTATUS(status))};
  }

 private:
  pid_t process_ = 0;
  Descriptor socket_;
  size_t task_ = 0;
};

}  // namespace

void run_in_workers(std::span<const size_t> tasks, size_t jobs, const Work& work,
                    const std::function<void(size_t, const Reply&)>& done,
                    const std::function<bool(size_t, size_t)>& share_worker) {
  std::vector<std::unique_ptr<Worker>> workers(std::min(jobs, tasks.size()));
  std::vector<pollfd> sockets(workers.size());
  // The tasks that each worker has taken and not started.
  std::vector<std::span<const size_t>> taken(workers.size());
  std::span<const size_t> untaken = tasks;
  const auto assign_task = [&](size_t slot) {
    std::unique_ptr<Worker>& worker = workers[slot];
    std::span<const size_t>& own = taken[slot];
    if (own.empty() && !untaken.empty()) {
      size_t count = 1;
      while (share_worker && count < untaken.size() && share_worker(untaken[0], untaken[count])) {
        ++count;
      }
      own = untaken.first(count);
      untaken = untaken.subspan(count);
    }
    if (own.empty()) {
      worker.reset();
    } else {
      if (!worker) {
        worker = std::make_unique<Worker>(work);
      }
      worker->start(own.front());
      own = own.subspan(1);
    }
    sockets[slot] = {.fd = worker ? worker->socket() : -1, .events = POLLIN};
  };
  for (size_t slot = 0; slot < workers.size(); ++slot) {
    assign_task(slot);
  }
  for (size_t finished = 0; finished < tasks.size();) {
    if (poll(sockets.data(), sockets.size(), -1) < 0) {
      check(errno == EINTR, "cannot wait for the workers");
      poll_interrupt();
      continue;
    }
    for (size_t slot = 0; slot < workers.size(); ++slot) {
      if (sockets[slot].revents == 0) {
        continue;
      }
      const Reply reply = workers[slot]->take_reply();
      done(workers[slot]->task(), reply);
      ++finished;
      // The worker is replaced even after an exception, which may have left the SystemC kernel in a
      // bad state.
      if (reply.crashed) {
        workers[slot].reset();
      }
      assign_task(slot);
    }
  }
}

}  // namespace tpusim
