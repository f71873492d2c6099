// Work for the vector unit alone. Each step streams an equal piece of every tensor:
//
//   Load     | piece 0 | piece 1 |         | piece 2 |
//   Finish             |     work 0        |     work 1        |
//   Store                                  | piece 0 |         | piece 1 |
#include "sim/compiler/lowering/lower_tasks.h"

namespace tpusim {

void lower_stage(const Stage& stage, const Tiling& tiling, KernelBuilder& builder) {
  const int64_t steps = tiling.steps;
  const StageRings rings = builder.rings("pieces", {stage, steps}, std::min(tiling.buffers, steps));
  const SemaphoreId inputs_free = builder.semaphore("inputs_free", tiling.buffers);
  const SemaphoreId outputs_free = builder.semaphore("outputs_free", tiling.buffers);
  builder.repeat("step", 0, steps, [&](const Affine& step) {
    builder.step(step, [&] {
      builder.acquire(inputs_free);
      builder.copy_pieces(stage.reads, step, steps, rings.reads[step], inputs_free);
      builder.acquire(outputs_free);
      builder.read_pieces({.work = stage.work.share(1, steps),
                           .queue = Queue::Finish,
                           .after = builder.loads() | outputs_free,
                           .writes = rings.writes[step] + builder.in_place(stage.writes)},
                          stage.reads, step, rings.reads[step]);
      builder.release(inputs_free, {Queue::Finish});
      builder.copy_pieces(stage.writes, step, steps, rings.writes[step], {Queue::Finish});
      builder.release(outputs_free, {Queue::Finish, Queue::Store});
    });
  });
}

}  // namespace tpusim
