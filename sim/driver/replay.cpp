#include "sim/driver/replay.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/compiler/partition/torus.h"
#include "sim/config/unused_keys.h"
#include "sim/driver/execution.h"
#include "sim/driver/option_table.h"
#include "sim/driver/run_uses.h"
#include "sim/program/fault.h"
#include "sim/program/verifier.h"

namespace tpusim {
namespace {

/// The keys, or the starts of keys, that the compiler has built into a program's commands.
constexpr auto kCompiledKeys = std::to_array<std::string_view>({"cores",
                                                                "lockstep",
                                                                "mxu.vector_fallback",
                                                                "mxu.tf32",
                                                                "mxu.count",
                                                                "mxu.rows",
                                                                "mxu.cols",
                                                                "mxu.dataflow",
                                                                "mxu.accumulator",
                                                                "mxu.widens_operands",
                                                                "mxu.skips_zeros",
                                                                "mxu.sparsity",
                                                                "vector.lanes",
                                                                "vector.sublanes",
                                                                "vector.float16_",
                                                                "vmem.capacity",
                                                                "vmem.buffers.",
                                                                "cmem.capacity",
                                                                "hbm.weights_only",
                                                                "link.dimensions",
                                                                "link.replicas_per_chip",
                                                                "link.within_chip",
                                                                "link.wraparound_",
                                                                "link.slice",
                                                                "link.overlap",
                                                                "link.bucket",
                                                                "link.dcn_overlap",
                                                                "compiler."});

void check_compiled_keys(const std::vector<Setting>& compiled_for, const ChipConfig& chip) {
  for (const Setting& setting : chip_settings(chip)) {
    const auto is_prefix = [&](std::string_view key) { return setting.key.starts_with(key); };
    const auto before = std::ranges::find(compiled_for, setting.key, &Setting::key);
    if (*before != setting && std::ranges::any_of(kCompiledKeys, is_prefix)) {
      refuse("--set: the program was compiled for {}={}; compile it again{}", setting.key,
             setting_text(before->value),
             is_prefix("compiler.") ? "" : ", or change it with a 'set' line in the program");
    }
  }
}

void check_replay_options(const RunOptions& options) {
  RunOptions allowed{
      .workload = options.workload, .job = options.job, .simulation = options.simulation};
  allowed.job.processes.reset();
  allowed.job.global_batch.reset();
  allowed.compile.exact = options.compile.exact;
  const std::vector<Setting> usual = option_settings(allowed);
  for (const Setting& setting : option_settings(options)) {
    require(std::ranges::count(usual, setting) > 0,
            "--{} cannot change a program that is already compiled; give it to 'tpusim compile'",
            setting.key);
  }
}

/// The data type of the program's first block, or else of the first tensor that a kernel names.
DataType first_type(const ir::Program& program) {
  std::optional<DataType> of_tensor;
  for (const ir::Kernel& kernel : program.kernels) {
    for (const ir::Instruction& instruction : kernel.code) {
      const auto* operation = instruction.as<ir::Operation>();
      if (const auto* product = operation ? std::get_if<ir::Product>(&operation->work) : nullptr) {
        return product->multiply.block.type;
      }
    }
    if (!of_tensor && !kernel.parameters.empty()) {
      of_tensor = kernel.parameters[0].type;
    }
  }
  return of_tensor.value_or(DataType::BFloat16);
}

MemoryResult memory_of(const ir::ProgramFile& file) {
  MemoryResult memory;
  memory.peak_bytes = file.origin.memory;
  for (size_t at = 0; file.origin.memory == Bytes(0) && at < file.program.tensors.size(); ++at) {
    memory.peak_bytes =
        Bytes(checked_add(memory.peak_bytes.count(), file.program.tensors[at].bytes.count()));
  }
  memory.least_bytes = memory.unpadded_bytes = memory.peak_bytes;
  memory.capacity_bytes = file.chip.hardware.hbm.usable();
  memory.fits = memory.peak_bytes <= memory.capacity_bytes;
  memory.parameters = file.origin.parameters;
  return memory;
}

}  // namespace

ir::ProgramFile load_program(const std::string& path, const std::vector<std::string>& overrides) {
  ir::ProgramFile file = ir::read_program(path);
  if (!overrides.empty()) {
    const std::vector<Setting> compiled_for = chip_settings(file.chip);
    override_chip(file.chip, overrides, path);
    check_compiled_keys(compiled_for, file.chip);
    ir::blaming_file(path, [&] { ir::verify(file.program, file.chip.hardware); });
  }
  return file;
}

Result replay(const ir::ProgramFile& file, const RunOptions& options,
              const RunObservers& observers) {
  check_replay_options(options);
  const ir::Program& program = file.program;
  const ChipConfig chip = at_detail(file.chip, options);
  const ir::Origin& origin = file.origin;
  return ir::blaming_file(options.workload, [&] {
    Result result;
    std::optional<Simulation> simulation;
    execute(program, chip, options, observers, simulation, result);
    result.options = option_settings(options);
    result.workload_name = origin.name;
    result.batch = origin.batch;
    result.training = origin.phase == "training";
    result.mesh = origin.mesh;
    result.slice_shape = fmt::to_string(fmt::join(Torus(chip, origin.mesh).sides(), "x"));
    result.setup = hardware_setup(chip, first_type(program));
    result.setup.precision = origin.precision.empty() ? result.setup.precision : origin.precision;
    result.setup.phase = origin.phase;
    result.setup.compiler = origin.compiler;
    result.memory = memory_of(file);
    add_rates(result, program.rounds, origin.tokens, options.job, chip);
    result.warnings = unused_key_warnings(chip, lacking_uses(program));
    std::ranges::move(size_warnings(result.memory, result.die, chip),
                      std::back_inserter(result.warnings));
    return result;
  });
}

}  // namespace tpusim
