// Mappings that results of format 1 hold still pin a run.
#include <gtest/gtest.h>

#include "tests/support/result_of.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

nlohmann::json pinned_run(const std::string& workload, const std::string& layers) {
  const TempDir folder;
  folder.write("pins.yaml", "layers: {" + layers + "}");
  return result_of("tpusim run --mapping pins.yaml " + workload, {.folder = folder.path()});
}

TEST(Format1Mappings, MayNameLayersThatTheCompilerNoLongerMakes) {
  const std::string copies =
      "layer_norm/relayout_in: {steps: 2}, layer_norm/relayout_out: {steps: 2}";
  EXPECT_EQ(pinned_run("layer-norm", copies).at("total"),
            result_of("tpusim run layer-norm").at("total"));
  const std::string training = "mlp --train --replicas 8";
  EXPECT_EQ(pinned_run(training, "gradients/exchange: {unit: link}").at("total"),
            result_of("tpusim run " + training).at("total"));
}

TEST(Format1Mappings, GetTheLayoutInWhichTheirTilesFit) {
  const std::string stem =
      R"({"unit":"mxu","cores":1,"tile":{"k":3,"n":64,"y":38,"ky":7,"x":40,"kx":7},"outer":"m","hold":{"lhs":"whole","rhs":"whole"},"swapped":false,"buffers":2})";
  EXPECT_EQ(pinned_run("resnet50", "stem: " + stem).at("layers").at(0).at("mapping"),
            nlohmann::json::parse(stem));
}

}  // namespace
}  // namespace tpusim
