#include "sim/workload/common/options.h"

#include <algorithm>

#include "sim/support/error.h"

namespace tpusim {

std::vector<ShapeOption> given_shape_options(const WorkloadOptions& options) {
  std::vector<ShapeOption> given;
  if (options.seq) {
    given.push_back({"--seq", "seq", *options.seq});
  }
  if (options.image_size) {
    given.push_back({"--image-size", "image_size", *options.image_size});
  }
  if (options.phase) {
    given.push_back({"--phase", "decode", options.phase == DecoderPhase::Decode ? 1 : 0});
  }
  for (const auto& [name, value] : options.dims) {
    given.push_back({"--dim", name, value});
  }
  return given;
}

void check_shape_options(const WorkloadOptions& options, std::string_view workload,
                         std::initializer_list<std::string_view> usable) {
  for (const ShapeOption& option : given_shape_options(options)) {
    require(std::ranges::count(usable, option.flag) > 0,
            "{} does not apply to {}; leave it out. Its shapes follow --batch{}{}", option.flag,
            workload, usable.size() == 0 ? "" : ", ", fmt::join(usable, ", "));
  }
}

}  // namespace tpusim
