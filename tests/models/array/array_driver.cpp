#include "tests/models/array/array_driver.h"

#include <sysc/kernel/sc_event.h>
#include <sysc/kernel/sc_module.h>

#include <array>
#include <stdexcept>

#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"

namespace tpusim {
namespace {

constexpr std::array kOperandTypes{DataType::BFloat16, DataType::Float16, DataType::Float32,
                                   DataType::Int8};

class Driver : public sc_core::sc_module {
 public:
  Driver(const sc_core::sc_module_name& name, const MxuSpec& mxu,
         const std::vector<Submission>& submissions, GridObserver* observer)
      : sc_module(name),
        submissions_(submissions),
        arrays_(make_array_model(
            mxu, clock_, [this](const PeriodicInterval& streaming) { finished(streaming); },
            observer)) {
    SC_METHOD(on_due);
    sensitive << due_;
    dont_initialize();
    await_next();
  }

  std::vector<Completion> completions;

 private:
  SC_HAS_PROCESS(Driver);

  void on_due() {
    Kernel::guarded([this] { submit(); });
  }

  void submit() {
    const Submission& submission = submissions_[next_++];
    arrays_->submit(submission.block, {submission.stalls});
    await_next();
  }

  void await_next() {
    if (next_ < submissions_.size() && (next_ == 0 || !submissions_[next_].when_idle)) {
      due_.notify(delay_until(clock_, cycle_now(clock_) + submissions_[next_].delay));
    }
  }

  void finished(const PeriodicInterval& streaming) {
    if (clock_.edge(cycle_now(clock_)) != time_now()) {
      throw std::logic_error("a block finished between two clock edges");
    }
    completions.push_back({cycle_now(clock_), streaming});
    if (completions.size() == next_ && next_ < submissions_.size() &&
        submissions_[next_].when_idle) {
      submit();
    }
  }

  Clock clock_{Hertz(940'000'000)};  // Its period is not a whole number of picoseconds.
  const std::vector<Submission>& submissions_;
  std::unique_ptr<ArrayModel> arrays_;
  size_t next_ = 0;
  sc_core::sc_event due_;
};

}  // namespace

void PrintTo(const Completion& completion, std::ostream* out) {
  const PeriodicInterval& streaming = completion.streaming;
  *out << "ends at " << completion.end.count() << " after " << streaming.count << " runs of "
       << streaming.length.count() << ", every " << streaming.period.count() << " from "
       << streaming.begin.count();
}

std::vector<Completion> run_blocks(MxuSpec mxu, MxuModel model,
                                   const std::vector<Submission>& submissions,
                                   GridObserver* observer) {
  mxu.model = model;
  Kernel kernel;
  Driver driver("driver", mxu, submissions, observer);
  kernel.run();
  return driver.completions;
}

MxuSpec random_mxu(std::mt19937& random) {
  const int64_t largest = draw(random, 0, 3) == 0 ? 36 : 5;
  MxuSpec mxu{.count = draw(random, 1, 4),
              .rows = draw(random, 1, largest),
              .cols = draw(random, 1, largest),
              .dataflow = static_cast<Dataflow>(draw(random, 0, 2)),
              .overlap = draw(random, 0, 2) != 0};
  for (const DataType type : kOperandTypes) {
    mxu.rate[type] = std::array{1.0, 1.0, 1.0, 2.0, 1.0 / 2, 1.0 / 3}[draw(random, 0, 5)];
  }
  mxu.rows_per_cycle = std::array{1, 1, 2, 3}[draw(random, 0, 3)];
  mxu.load_rate = std::array{1.0, 1.0, 1.75, 4.0}[draw(random, 0, 3)];
  mxu.pipeline = std::array{1, 1, 2, 5}[draw(random, 0, 3)];
  mxu.accumulator = static_cast<SumType>(std::max<int64_t>(0, draw(random, -3, 4)));
  return mxu;
}

Arithmetic random_arithmetic(std::mt19937& random) {
  if (draw(random, 0, 2) == 0) {
    return {DataType::BFloat16, 3 * draw(random, 1, 2)};
  }
  return {kOperandTypes[draw(random, 0, kOperandTypes.size() - 1)], 1};
}

}  // namespace tpusim
