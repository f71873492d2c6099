#include "sim/workload/common/matmul.h"

#include "models/base/integer.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {

TensorId add_standalone_matmul(GraphBuilder& builder, const std::string& name, MatmulSizes sizes,
                               DataType type) {
  const TensorId input = builder.input(name + "/input", {sizes.m, sizes.k}, type);
  return builder.matmul(name, input,
                        builder.parameter(name + "/weights", {sizes.k, sizes.n}, type));
}

Graph read_matmul(const std::string& workload, const WorkloadOptions& options) {
  return located([&] { return quote(workload); },
                 [&] {
                   check_shape_options(options, "a matmul");
                   const std::string text = lower_case(workload.substr(kMatmulPrefix.size()));
                   const auto sizes = split(text, 'x');
                   require(sizes.size() == 3, "expected matmul:MxNxK, such as matmul:128x512x256");
                   const int64_t m = parse_integer(sizes[0], "M", 1);
                   const int64_t n = parse_integer(sizes[1], "N", 1);
                   const int64_t k = parse_integer(sizes[2], "K", 1);
                   const int64_t batch = options.batch.value_or(1);
                   GraphBuilder builder(fmt::format("matmul:{}x{}x{}", m, n, k), batch);
                   add_standalone_matmul(builder, "matmul", {checked_mul(m, batch), n, k});
                   return builder.finish();
                 });
}

}  // namespace tpusim
