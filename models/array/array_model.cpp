#include "models/array/array_model.h"

#include <utility>

#include "models/array/clocked_arrays.h"
#include "models/array/timed_arrays.h"

namespace tpusim {

std::unique_ptr<ArrayModel> make_array_model(const MxuSpec& mxu, Clock clock,
                                             ArrayModel::Finished finished,
                                             GridObserver* observer) {
  const char* name = sc_core::sc_gen_unique_name("arrays");
  if (mxu.model != MxuModel::Timed) {
    return std::make_unique<ClockedArrays>(name, mxu, clock, std::move(finished), observer);
  }
  return std::make_unique<TimedArrays>(name, mxu, clock, std::move(finished));
}

}  // namespace tpusim
