// Pins what the simulator answers, so that no change to a result goes unseen. The table is the
// program's own output: it shows that something moved, not that it was right.
//
// To rewrite it: TPUSIM_UPDATE_RUNS=1 tools/test -R StoredRuns
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "sim/support/files.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/program.h"

namespace tpusim {
namespace {

constexpr const char* kTable = TPUSIM_SOURCE_DIR "/tests/regression/runs.csv";

std::string small_network() {
  return ModelWriter()
      .input("x", "2,3,32,32")
      .weight("filter", {16, 3, 3, 3})
      .weight("bias", {16})
      .weight("dense", {4096, 10})
      .node("Conv", "x,filter,bias", "convolved", ints("pads", {1, 1, 1, 1}))
      .node("Relu", "convolved", "active")
      .node("MaxPool", "active", "pooled", ints("kernel_shape", {2, 2}) + ints("strides", {2, 2}))
      .node("Flatten", "pooled", "flat")
      .node("Gemm", "flat,dense", "logits")
      .node("Softmax", "logits")
      .bytes();
}

std::string simulated_row(const std::string& arguments, const std::string& folder) {
  const ProgramRun run = run_script("tpusim run --json " + arguments, {.folder = folder});
  if (run.status != 0) {
    ADD_FAILURE() << arguments << ": " << run.err;
    return arguments;
  }
  const nlohmann::json result = nlohmann::json::parse(run.out);
  const nlohmann::json& total = result.at("total");
  return fmt::format("{},{},{},{},{}", arguments, total.at("cycles").dump(),
                     total.at("hbm_read_bytes").dump(), total.at("hbm_write_bytes").dump(),
                     result.at("memory").at("peak_bytes").dump());
}

TEST(StoredRuns, KeepTheirCyclesTrafficAndPeakMemory) {
  const TempDir inputs;
  std::filesystem::copy(TPUSIM_SOURCE_DIR "/tests/regression/inputs", inputs.path());
  inputs.write("network.onnx", small_network());
  const bool rewrite = std::getenv("TPUSIM_UPDATE_RUNS") != nullptr;

  const std::string stored = read_text_file(kTable);
  const std::vector<std::string_view> rows = split(trim(stored), '\n');
  ASSERT_GT(rows.size(), 40);
  std::string table = std::string(rows[0]) + "\n";
  for (const std::string_view row : std::span(rows).subspan(1)) {
    const std::string now = simulated_row(std::string(split(row, ',')[0]), inputs.path());
    EXPECT_TRUE(rewrite || now == row) << "stored: " << row << "\nnow:    " << now;
    table += now + "\n";
  }
  if (rewrite) {
    write_file(kTable, table);
  }
}

}  // namespace
}  // namespace tpusim
