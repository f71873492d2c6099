// Hand-written programs, and a chip whose round numbers let their cycles be worked out by hand.
#pragma once

#include <cstdint>
#include <vector>

#include "models/chip/chip.h"
#include "models/chip/span_observer.h"

namespace tpusim::hand {

/// A time on small_chip(), whose cycle is 1 ns.
constexpr Picoseconds cycles(int64_t count) { return Picoseconds(1000 * count); }

constexpr BytesPerSecond bytes_per_cycle(int64_t count) {
  return BytesPerSecond(count * 1'000'000'000);
}

///   HBM          16 bytes a cycle in bursts of 32, with no latency and no refresh. The bus rests
///                for 2 cycles between a read and a write.
///   array        4 x 4, weight-stationary. A fold of m rows takes 4 cycles to load its weights,
///                m to stream and 4 + 4 - 2 to drain: m + 10 in all.
///   vector unit  Registers of 10 elements, and 2 ALUs.
///   links        10 bytes a cycle, and 50 cycles a hop.
///
/// Launching a program and setting up a copy take no time, and VMEM's ports are too wide to matter.
inline ChipSpec small_chip() {
  ChipSpec chip;
  chip.clock = Hertz(1'000'000'000);
  chip.mxu.rows = chip.mxu.cols = 4;
  chip.vector = {.lanes = 5, .sublanes = 2, .alus = 2};
  chip.vmem.bandwidth = {4096};
  chip.hbm.stacks = chip.hbm.channels = chip.hbm.pseudo_channels = 1;
  chip.hbm.bandwidth = bytes_per_cycle(16);
  chip.hbm.refresh = RefreshMode::PerBank;
  DramTimings& t = chip.hbm.timing;
  t.cl = t.cwl = t.rcd_read = t.rcd_write = t.rp = t.ras = t.rrd_s = t.rrd_l = t.faw = t.wr =
      t.wtr_s = t.wtr_l = t.rtp = Picoseconds(0);
  t.ccd_s = t.ccd_l = 2;
  chip.link.bandwidth = bytes_per_cycle(10);
  chip.link.latency = cycles(50);
  return chip;
}

/// A command, with setters that can be chained.
struct Line {
  Command command;

  Line& in(Queue queue) {
    command.queue = queue;
    return *this;
  }
  Line& on_core(int core) {
    command.core = core;
    return *this;
  }
  Line& after(Queue queue, int64_t finished) {
    command.after[queue] = finished;
    return *this;
  }
  Line& after_kernels(int64_t finished) {
    command.after_kernels = finished;
    return *this;
  }
  Line& after_producer(int64_t kernel) {
    command.producer = kernel;
    return *this;
  }
  Line& then_layer(int layer) {
    command.next_layer = layer;
    return *this;
  }
};

template <typename Work>
Line line(const Work& work, Queue queue) {
  Line made;
  made.command.work = work;
  return made.in(queue);
}

/// Starts a kernel. The commands that follow belong to its layer.
inline Line kernel(int layer) { return line(KernelStart{layer}, Queue::Load); }

inline Line copy(int64_t bytes, Payload payload, Space outer, Space inner, Queue queue) {
  return line(
      Copy{.pattern = {.run = Bytes(bytes)}, .payload = payload, .outer = outer, .inner = inner},
      queue);
}

inline Line load(int64_t bytes, Payload payload = Payload::Activations) {
  return copy(bytes, payload, Space::Hbm, Space::Vmem, Queue::Load);
}

inline Line store(int64_t bytes) {
  return copy(bytes, Payload::WriteBack, Space::Hbm, Space::Vmem, Queue::Store);
}

/// An m x 4 matrix times a 4 x n matrix, which is one fold for every 4 of n.
inline Line multiply(int64_t m, int64_t n = 4) {
  return line(Multiply{.block = {.m = m, .n = n, .k = 4}}, Queue::Matrix);
}

inline Line vector_loop(const VectorWork& work) { return line(work, Queue::Finish); }

/// Work that keeps the ALUs, which take 20 elements a cycle, busy for `duration` cycles.
inline Line vector_for(int64_t duration) { return vector_loop({.alu = 20 * duration}); }

inline Line start(const Collective& collective) {
  return line(StartCollective{&collective}, Queue::Prepare);
}

inline Line await(const Collective& collective) {
  return line(AwaitCollective{&collective}, Queue::Prepare);
}

struct Outcome {
  int64_t cycles = 0;
  std::vector<int64_t> layer_cycles;
  /// The cycles at which transfers were given a DMA slot, and at which they ended, in time order.
  std::vector<int64_t> transfer_starts;
  std::vector<int64_t> transfer_ends;
  std::vector<Activity> layers;
};

inline Outcome run(const ChipSpec& chip, const std::vector<Line>& lines, Probes probes = {}) {
  struct Harness : CommandSource, SpanObserver {
    explicit Harness(const std::vector<Line>& all) : program(all) {}

    bool next(Command& command) override {
      if (fetched == program.size()) {
        return false;
      }
      command = program[fetched++].command;
      return true;
    }
    void transfer_started(const Copy& /*copy*/, Cycles now) override {
      outcome.transfer_starts.push_back(now.count());
    }
    void transfer_finished(const Copy& /*copy*/, Cycles now) override {
      outcome.transfer_ends.push_back(now.count());
    }

    const std::vector<Line>& program;
    size_t fetched = 0;
    Outcome outcome;
  } harness(lines);

  probes.spans.push_back(&harness);
  Outcome& outcome = harness.outcome;
  outcome.layers = run_chip(chip, harness, probes);
  for (const Activity& layer : outcome.layers) {
    outcome.layer_cycles.push_back(layer.cycles.count());
    outcome.cycles += layer.cycles.count();
  }
  return outcome;
}

/// Runs the commands as a single kernel on all of the chip's cores.
inline Outcome run_kernel(const ChipSpec& chip, std::vector<Line> lines) {
  lines.insert(lines.begin(), kernel(0));
  return run(chip, lines);
}

}  // namespace tpusim::hand
