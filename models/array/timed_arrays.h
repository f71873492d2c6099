#pragma once

#include "models/array/array_model.h"
#include "models/array/finish_queue.h"

namespace tpusim {

/// The `timed` model. It schedules one event for each block, from the closed form in wave_timing.h,
/// and computes no values.
class TimedArrays : public sc_core::sc_module, public ArrayModel {
 public:
  TimedArrays(const sc_core::sc_module_name& name, const MxuSpec& mxu, Clock clock,
              Finished finished);

  void submit(const MatrixBlock& block, const Feed& feed) override;

 private:
  MxuSpec mxu_;
  Clock clock_;
  FinishQueue finishes_;
  Cycles feeder_free_;
  Cycles buses_free_;
  Cycles stalled_;
};

}  // namespace tpusim
