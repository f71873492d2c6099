#include "tests/fuzz/targets.h"

#include <filesystem>
#include <stdexcept>

#include "sim/driver/replay.h"
#include "sim/program/counts.h"
#include "sim/studies/compare/comparison.h"
#include "sim/studies/dram/request_trace.h"
#include "sim/studies/sweep/journal.h"
#include "sim/studies/sweep/sweep.h"
#include "sim/studies/validation/measurements.h"
#include "sim/studies/values/npy.h"
#include "sim/support/bundled.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "tests/sim/program/examples.h"
#include "tests/sim/studies/values/npy_file.h"
#include "tests/sim/workload/xla/programs.h"
#include "tests/support/onnx_writer.h"

namespace tpusim {
namespace {

using Seeds = std::vector<std::string>;

const ChipConfig& usual_chip() {
  static const ChipConfig kChip = load_chip("tpu-v3");
  return kChip;
}

void read_chip_file(const std::string& path) { chip_settings(load_chip(path)); }

void plan_workload(const std::string& path) {
  const Graph loaded = load_workload(path);
  const auto plan = [&](bool train) {
    plan_only(loaded, usual_chip(), {.compile = {.train = train}});
  };
  plan(false);
  if (!loaded.is_training_step() && !loaded.mesh) {
    plan(true);
  }
}

void read_sweep(const std::string& path) {
  const Sweep sweep = load_sweep(path);
  make_point(sweep, sweep.points() - 1);
}

void pin_matmul(const std::string& path) {
  static const ChipConfig kChip = load_chip("tpu-v4");
  simulate(kChip, {.workload = "matmul:16x256x24",
                   .compile = {.mapping = std::make_shared<MappingFile>(read_mapping_file(path))}});
}

/// A program that the verifier accepts must also run to its end.
void replay_if_short(const std::string& path) {
  const ir::ProgramFile file = load_program(path, {});
  const ChipSpec& chip = file.chip.hardware;
  if (!chip.is_detailed() && ir::count_program(file.program, chip).commands < 10'000) {
    replay(file, {.workload = path});
  }
}

void read_points(const std::string& path) {
  Journal(std::filesystem::path(path).parent_path().parent_path()).read([](const Record& record) {
    decode_outcome(record.outcome);
  });
}

void read_requests(const std::string& path) {
  RequestTrace trace(path, usual_chip().hardware.hbm);
  while (trace.next()) {
  }
}

void compare_with_itself(const std::string& path) {
  const SavedResult result = read_result(path);
  format_comparison(compare_results(result, result), true);
}

std::string fixture(const std::string& name) {
  return read_text_file(TPUSIM_SOURCE_DIR "/tests/formats/1/" + name);
}

Seeds with_bundled(Seeds seeds, std::string_view folder) {
  for (const BundledFile& file : bundled_files()) {
    if (file.folder == folder) {
      seeds.emplace_back(file.text);
    }
  }
  return seeds;
}

/// Small ones, since the time of a try grows with the graph.
Seeds trace_seeds() {
  Seeds seeds{fixture("trace.yaml"),
              "inputs: {x: [batch, 4, 8]}\nblocks:\n  b: {layers: [{dense: 8}, gelu]}\nlayers:\n"
              "  - b: {repeat: 2}\n  - add: {with: x}\n  - transpose: {order: [0, 2, 1]}\n"
              "  - reshape: {shape: [-1, 4]}\n  - reduce_sum: {axes: [1]}\n"};
  for (const char* name : {"attention", "bert-block", "conv-layer", "layer-norm", "mlp"}) {
    seeds.emplace_back(find_bundled("traces", name)->text);
  }
  return seeds;
}

Seeds onnx_seeds() {
  return {ModelWriter()
              .input("x", "batch,4,8,8")
              .weight("w", {6, 2, 3, 3})
              .node("Conv", "x,w", "c",
                    number("group", 2) + ints("pads", {1, 1, 1, 1}) + ints("strides", {2, 1}))
              .node("MaxPool", "c", "p", ints("kernel_shape", {2, 2}))
              .node("Flatten", "p", "y", number("axis", 1))
              .bytes(),
          ModelWriter()
              .input("x", "2,4,6")
              .weight("w", {3, 5})
              .list("s", {2, -1, 3})
              .list("a", {1})
              .list("b", {3})
              .node("Reshape", "x,s", "r")
              .node("MatMul", "r,w", "m")
              .node("Transpose", "m", "t", ints("perm", {0, 2, 1}))
              .node("Slice", "t,a,b,a", "l")
              .node("Concat", "l,t", "c", number("axis", 1))
              .node("Softmax", "c")
              .bytes(),
          ModelWriter()
              .input("x", "3,2,3")
              .weight("w", {1, 16, 3})
              .weight("r", {1, 16, 4})
              .node("LSTM", "x,w,r")
              .bytes(),
          ModelWriter()
              .input("x", "3,2")
              .list("n", {2})
              .node("SplitToSequence", "x", "s")
              .node("Loop", "n,,s", "t",
                    loop_body(ModelWriter()
                                  .node("Identity", "go")
                                  .node("SequenceAt", "h,i", "a")
                                  .node("SequenceInsert", "h,a", "g"),
                              "g"))
              .node("ConcatFromSequence", "t", "y", number("axis", 0))
              .bytes()};
}

Seeds transformer_seeds() {
  Seeds seeds;
  for (const std::string type : {"bert", "llama", "vit"}) {
    seeds.push_back(R"({"model_type": ")" + type + R"(", "num_hidden_layers": 1, "hidden_size": 64,
      "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 96,
      "vocab_size": 100, "image_size": 32, "patch_size": 8})");
  }
  return seeds;
}

constexpr const char* kScalesimConfig =
    "[general]\nrun_name = a\n[architecture_presets]\nArrayHeight: 8\nArrayWidth: 4\n"
    "IfmapSramSzkB: 64\nFilterSramSzkB: 32\nOfmapSramSzkB: 32\nDataflow: ws\nBandwidth: 10\n"
    "[run_presets]\nInterfaceBandwidth: USER\n";
constexpr const char* kConvolutions =
    "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, "
    "Strides,\nc1, 9, 9, 3, 3, 4, 8, 2,\nDP2, 6, 6, 3, 3, 4, 1, 1,\n";
constexpr const char* kShortResult =
    R"({"format": 1, "chip": {"name": "a", "mxu": {"rows": 8}}, "options": {"batch": 2},
    "total": {"cycles": 9, "seconds": 1e-6, "macs": 4, "breakdown": {"matrix": 9}},
    "memory": {"peak_bytes": 3}, "layers": [{"name": "l", "op": "matmul", "seconds": 1e-6}]})";

}  // namespace

std::vector<FuzzTarget> fuzz_targets() {
  return {
      {"chip", "in.yaml", read_chip_file, with_bundled({fixture("chip.yaml")}, "configs")},
      {"cfg", "in.cfg", read_chip_file, {kScalesimConfig}},
      {"trace", "in.yaml", plan_workload, trace_seeds()},
      {"explicit", "in.yaml", plan_workload, {fixture("imported.yaml")}},
      {"topology", "in.csv", plan_workload, {kConvolutions, "Layer,M,N,K,\n\"a,b\",4,5,6,\n"}},
      {"onnx", "in.onnx", plan_workload, onnx_seeds()},
      {"stablehlo", "in.mlir", plan_workload, {kStableHloStep, kStableHloWindows}},
      {"hlo", "in.hlo", plan_workload, {kHloStep, kOptimizedHlo}},
      {"transformer", "in.json", plan_workload, transformer_seeds()},
      {"npy",
       "in.npy",
       [](const std::string& path) { read_npy(path); },
       {npy_file("<f4", "(1, 2)", raw_bytes<float>({1, -2})),
        npy_file("|i1", "(2, 2)", "abcd", 2)}},
      {"sweep",
       "in.yaml",
       read_sweep,
       {fixture("sweep.yaml"),
        "workloads: [softmax]\naxes:\n  batch: {from: 1, to: 8, times: 2}\n"
        "  array: [{mxu.rows: 8, mxu.cols: 8}]\n  chip: [textbook, chip.yaml]\n"}},
      {"mapping",
       "in.yaml",
       pin_matmul,
       {"layers:\n  matmul: {tile: {m: 8, n: 128}, outer: m, hold: {lhs: panel}, buffers: 1}\n",
        "layers: [{name: matmul, mapping: {split: n, by_core: [{swapped: true}, {}]}}]\n"}},
      {"program",
       "in.program",
       replay_if_short,
       {kDoubleBuffered, kAllReduce,
        read_text_file(TPUSIM_SOURCE_DIR "/tests/formats/2/matmul.program")}},
      {"points", "points/1.log", read_points, {fixture("saved/points/000001.log")}},
      {"dram", "in.trace", read_requests, {"0x1000 READ 0\n0x2040 WRITE 17\n"}},
      {"measurements", "in.csv", [](const std::string& path) { read_measurements(path); },
       with_bundled({}, kMeasuredFolder)},
      {"result", "in.json", compare_with_itself, {kShortResult, fixture("result.json")}},
  };
}

std::string refusal(const FuzzTarget& target, std::string_view bytes) {
  static const TempDir kFolder;
  if (!std::filesystem::exists(kFolder.path("chip.yaml"))) {
    kFolder.write("chip.yaml", fixture("chip.yaml"));
    kFolder.write("trace.yaml", fixture("trace.yaml"));
  }
  try {
    target.read(kFolder.write(target.file, bytes));
  } catch (const InputError& error) {
    return error.what();
  } catch (const std::overflow_error& error) {
    return error.what();  // The program reports this as bad input too.
  }
  return "";
}

}  // namespace tpusim
