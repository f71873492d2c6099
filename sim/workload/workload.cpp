#include "sim/workload/workload.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "sim/graph/recognition/recognition.h"
#include "sim/support/bundled.h"
#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/common/matmul.h"
#include "sim/workload/huggingface/reader.h"
#include "sim/workload/onnx/reader.h"
#include "sim/workload/scalesim/reader.h"
#include "sim/workload/trace/reader.h"
#include "sim/workload/xla/reader.h"

namespace tpusim {
namespace {

constexpr std::string_view kTraceFolder = "traces";

struct FileReader {
  std::string_view extension;
  decltype(&load_workload) read;
};

constexpr auto kFileReaders = std::to_array<FileReader>({
    {".yaml", trace::read},
    {".yml", trace::read},
    {".csv", scalesim::read},
    {".tsv", scalesim::read},
    {".json", huggingface::read},
    {".onnx", onnx::read},
    {".mlir", xla::read},
    {".stablehlo", xla::read},
    {".hlo", xla::read},
    {".txt", xla::read},
});

[[noreturn]] void refuse_unknown(const std::string& workload) {
  std::vector<std::string_view> extensions(kFileReaders.size());
  std::ranges::transform(kFileReaders, extensions.begin(), &FileReader::extension);
  std::error_code absent;
  require(!std::filesystem::is_regular_file(workload, absent),
          "{}: cannot tell the file's format; its name must end in one of {}", workload,
          fmt::join(extensions, ", "));
  refuse("{}; or give matmul:MxNxK, or a file ({})",
         unknown_name("workload", workload, bundled_names(kTraceFolder)),
         fmt::join(extensions, ", "));
}

Graph read_workload(const std::string& workload, const WorkloadOptions& options) {
  if (const BundledFile* file = find_bundled(kTraceFolder, workload)) {
    const std::string path(file->path);
    return trace::parse(parse_yaml(file->text, path), path, options);
  }
  if (std::error_code absent; std::filesystem::is_directory(workload, absent)) {
    const std::filesystem::path config = std::filesystem::path(workload) / "config.json";
    require(std::filesystem::exists(config, absent),
            "{}: this folder has no config.json; name a workload's file", workload);
    return huggingface::read(config, options);
  }
  const std::string lower = lower_case(workload);
  require(!lower.ends_with(".program"),
          "{}: a program is already compiled, so only 'tpusim run' takes it; name the workload "
          "that it came from",
          workload);
  for (const FileReader& reader : kFileReaders) {
    if (lower.ends_with(reader.extension)) {
      return reader.read(workload, options);
    }
  }
  if (!lower.starts_with(kMatmulPrefix)) {
    refuse_unknown(workload);
  }
  return read_matmul(workload, options);
}

Tracer& current_tracer() {
  static Tracer tracer;
  return tracer;
}

/// Tracing takes far longer than reading, so the model is traced at a batch only if its file cannot
/// be given that batch.
Graph read_traced(const Tracer& tracer, const WorkloadOptions& options) {
  const WorkloadOptions untraced{
      .batch = options.batch, .dims = options.dims, .inputs = options.inputs};
  const std::string path = tracer(options, /*at_batch=*/false);
  try {
    return read_workload(path, untraced);
  } catch (const InputError&) {
    if (!options.batch) {
      throw;
    }
  }
  return read_workload(tracer(options, /*at_batch=*/true), untraced);
}

}  // namespace

void set_tracer(Tracer tracer) { current_tracer() = std::move(tracer); }

Graph translate_workload(const std::string& workload, const WorkloadOptions& options) {
  require(options.batch.value_or(1) > 0, "--batch is {}; it must be at least 1",
          options.batch.value_or(1));
  return current_tracer() ? read_traced(current_tracer(), options)
                          : read_workload(workload, options);
}

Graph load_workload(const std::string& workload, const WorkloadOptions& options) {
  Graph graph = translate_workload(workload, options);
  if (graph.is_exported) {
    recognise(graph);
  }
  return graph;
}

}  // namespace tpusim
