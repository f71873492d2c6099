#include "sim/compiler/lowering/lowering.h"

#include <algorithm>

#include "models/base/integer.h"

namespace tpusim {
namespace {

class StreamSteps : public TaskSteps {
 public:
  StreamSteps(const Stage& stage, const Tiling& tiling)
      : stage_(stage), steps_(tiling.steps), inputs_(tiling.buffers), outputs_(tiling.buffers) {}

  void write_next(CommandWriter& writer) override {
    const int64_t step = step_++;
    const Bytes read = writer.copy_pieces(stage_.reads, step, steps_, inputs_.next_free());
    Bytes written;
    for (const Stream& stream : stage_.writes) {
      written += stream.is_copied() ? stream.piece(step, step + 1, steps_).bytes() : Bytes(0);
    }
    writer.add(Queue::Finish, stage_.work.share(1, steps_), writer.loads() | outputs_.next_free(),
               writer.room(written));
    writer.release(writer.room(read));
    inputs_.used_until(writer.issued({Queue::Finish}));
    writer.copy_pieces(stage_.writes, step, steps_, writer.issued({Queue::Finish}));
    writer.release(writer.room(written));
    outputs_.used_until(writer.issued({Queue::Finish, Queue::Store}));
  }

  [[nodiscard]] std::optional<Iteration> iteration() const override {
    return step_ > 0 ? std::optional(Iteration{.index = step_, .alike = steps_ - 1 - step_})
                     : std::nullopt;
  }

  Bytes skip(int64_t iterations) override {
    step_ += iterations;
    return {};
  }

  void count(Accesses& accesses) const override { count_stage(accesses, stage_, steps_); }

 private:
  const Stage& stage_;
  int64_t steps_;
  int64_t step_ = 0;
  BufferRing inputs_;
  BufferRing outputs_;
};

class ExchangeStep : public TaskSteps {
 public:
  explicit ExchangeStep(const ExchangeTask& task) : task_(task) {}

  void write_next(CommandWriter& writer) override {
    int64_t& after =
        writer.add(Queue::Finish, StartCollective{&task_.collective}, {}).after_kernels;
    after = std::max(after, writer.kernels_through(task_.after_layer));
  }

  void count(Accesses& accesses) const override { accesses.count(task_.collective); }

 private:
  const ExchangeTask& task_;
};

}  // namespace

void count_stage(Accesses& accesses, const Stage& stage, int64_t pieces, int64_t passes) {
  count_times(accesses, checked_mul(pieces, passes), stage.work.share(1, pieces));
  for (const auto* streams : {&stage.reads, &stage.writes}) {
    for (const Stream& stream : *streams) {
      count_times(accesses, stream.is_copied() ? passes : 0, stream.copy({.run = stream.bytes}));
    }
  }
}

std::unique_ptr<TaskSteps> lower(const Task& task, const Tiling& tiling, const ChipConfig& chip) {
  if (const auto* exchange = std::get_if<ExchangeTask>(&task)) {
    return std::make_unique<ExchangeStep>(*exchange);
  }
  if (const auto* matrix = std::get_if<MatrixTask>(&task)) {
    return lower_matrix(*matrix, tiling, chip);
  }
  if (const auto* attention = std::get_if<AttentionTask>(&task)) {
    return lower_attention(*attention, tiling, chip);
  }
  return std::make_unique<StreamSteps>(std::get<Stage>(task), tiling);
}

}  // namespace tpusim
