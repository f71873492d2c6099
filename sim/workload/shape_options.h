// The options, other than --batch, that not every workload can use.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "sim/workload/workload.h"

namespace tpusim {

/// An option that the user gave, as the variable of a trace that it sets.
struct ShapeOption {
  /// "--seq"
  std::string_view flag;
  std::string variable;
  int64_t value;
};

std::vector<ShapeOption> given_shape_options(const WorkloadOptions& options);

/// Throws InputError, without a place, if one is given whose flag is not among `usable`. `workload`
/// is what the message calls it: "a matmul".
void check_shape_options(const WorkloadOptions& options, std::string_view workload,
                         std::initializer_list<std::string_view> usable = {});

}  // namespace tpusim
