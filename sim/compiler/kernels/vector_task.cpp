// Work for the vector unit alone. Each step streams an equal piece of every tensor:
//
//   Load     | piece 0 | piece 1 |         | piece 2 |
//   Finish             |     work 0        |     work 1        |
//   Store                                  | piece 0 |         | piece 1 |
#include <algorithm>
#include <utility>

#include "sim/compiler/kernels/kernels.h"
#include "sim/compiler/nests/tile_candidates.h"

namespace tpusim {
namespace {

class VectorTask final : public Task {
 public:
  explicit VectorTask(Stage stage) : stage_(std::move(stage)) {}

  [[nodiscard]] std::shared_ptr<Task> clone() const override {
    return std::make_shared<VectorTask>(*this);
  }
  [[nodiscard]] bool same_work(const Task& task) const override {
    const auto* other = dynamic_cast<const VectorTask*>(&task);
    return other != nullptr && stage_.same_work(other->stage_);
  }
  void visit_streams(const StreamVisitor& visit) const override { for_each_stream(stage_, visit); }
  void edit_streams(const StreamEditor& edit) override { for_each_stream(stage_, edit); }

  [[nodiscard]] std::vector<Cut> cuts(int64_t cores) const override { return {{.parts = cores}}; }
  void narrow(const Cut& cut, int64_t index) override {
    stage_ = stage_.share(index, index + 1, cut.parts);
  }
  void narrow_to_grid(const Cut& cut) override { stage_ = stage_.first_of_all(1, cut.parts); }

  [[nodiscard]] Room ample_scratch(const VmemSpec& vmem) const override {
    return vmem.room_for(Payload::Activations, stage_.buffer_bytes(1, 1)) * 2;
  }
  [[nodiscard]] CoreMapping mapping_of(const Tiling& tiling) const override {
    return {.buffers = tiling.buffers, .steps = tiling.steps};
  }

  void search_tilings(const TilingSearch& search) const override {
    const auto& [config, guide, pin, shortlist, earlier] = search;
    const ChipSpec& chip = config.hardware;
    const Stage input{.reads = stage_.reads};
    const Stage output{.writes = stage_.writes};
    const double work = vector_cycles(chip, stage_.work);
    const Bytes least = stage_.buffer_bytes(1, kUnlimitedBytes.count());
    for (int64_t steps = pin.steps.value_or(1);; steps = next_piece_count(steps)) {
      const Bytes buffer = stage_.buffer_bytes(1, steps);
      const auto count = static_cast<double>(steps);
      Pipeline pipeline{
          .steps = count, .block = work / count + guide.loop_cycles(), .latency = guide.latency()};
      for (const auto& [traffic, streams] :
           {std::pair{&pipeline.lhs, &input}, {&pipeline.out, &output}}) {
        const TileLoad load = streams->load(guide, steps);
        *traffic = {load, load, count};
      }
      pipeline.rhs.count = 1;
      for (const int64_t buffers : {2, 1}) {
        const Room scratch =
            chip.vmem.room_for(Payload::Activations, buffer * std::min(buffers, steps));
        if (pin.buffers.value_or(buffers) == buffers && shortlist.fits(scratch)) {
          pipeline.buffers = static_cast<double>(buffers);
          shortlist.offer({.buffers = buffers,
                           .steps = steps,
                           .scratch = scratch,
                           .estimated_cycles = forecast_cycles(pipeline),
                           .demand = demand_of(pipeline)});
          break;
        }
      }
      if (buffer == least || pin.steps ||
          (buffer <= config.compiler.vector_window && shortlist.any_fits())) {
        return;
      }
    }
  }

  void lower(const Tiling& tiling, const PerSide<Bytes>& /*prefetched*/, const ChipConfig& /*chip*/,
             KernelBuilder& builder) const override {
    const int64_t steps = tiling.steps;
    const StageRings rings =
        builder.rings("pieces", {stage_, steps}, std::min(tiling.buffers, steps));
    const SemaphoreId inputs_free = builder.semaphore("inputs_free", tiling.buffers);
    const SemaphoreId outputs_free = builder.semaphore("outputs_free", tiling.buffers);
    builder.repeat("step", 0, steps, [&](const Affine& step) {
      builder.step(step, [&] {
        builder.acquire(inputs_free);
        builder.copy_pieces(stage_.reads, step, steps, rings.reads[step], inputs_free);
        builder.acquire(outputs_free);
        builder.read_pieces({.work = stage_.work.share(1, steps),
                             .queue = Queue::Finish,
                             .after = builder.loads() | outputs_free,
                             .writes = rings.writes[step] + builder.in_place(stage_.writes)},
                            stage_.reads, step, rings.reads[step]);
        builder.release(inputs_free, {Queue::Finish});
        builder.copy_pieces(stage_.writes, step, steps, rings.writes[step], {Queue::Finish});
        builder.release(outputs_free, {Queue::Finish, Queue::Store});
      });
    });
  }

 private:
  Stage stage_;
};

}  // namespace

TaskPtr vector_task(Stage stage) { return std::make_shared<VectorTask>(std::move(stage)); }

TaskPtr make_vector_task(const TaskSource& source) {
  const FusedGroup& group = source.group();
  return vector_task(vector_stage(source, group.ops, group.reads, group.writes));
}

}  // namespace tpusim
