// A program as a text file. docs/reference/programs.md describes the format.
#pragma once

#include <string>
#include <string_view>

#include "sim/config/chip_config.h"
#include "sim/graph/mesh.h"
#include "sim/program/program.h"

namespace tpusim::ir {

inline constexpr int64_t kProgramFormat = 1;
inline constexpr size_t kMostProgramBytes = size_t{256} << 20;

/// The workload and options that a program was compiled from. These appear in reports, and do not
/// affect timing.
struct Origin {
  std::string name;
  int64_t batch = 1;
  /// The tokens in one batch, or 0 unless the workload is a language model.
  int64_t tokens = 0;
  /// "inference", "prefill", "decode" or "training".
  std::string phase = "inference";
  /// The precision to report. If empty, reports give the type of the program's first multiply
  /// command.
  std::string precision;
  /// The name of the compiler profile that the program was compiled with.
  std::string compiler = "none";
  Mesh mesh;
  /// The peak use of HBM. If 0, the total size of the program's tensors is reported instead.
  Bytes memory;
  int64_t parameters = 0;
};

struct ProgramFile {
  Program program;
  ChipConfig chip;
  Origin origin;
};

/// Whether the path has the extension ".program".
bool is_program_file(std::string_view path);

std::string format_program(const Program& program, const ChipConfig& chip, const Origin& origin);

/// Like format_program(), but without the format, the origin and the chip: only the rounds,
/// tensors, kernels, collectives and launches.
std::string format_code(const Program& program, const ChipSpec& chip);

/// Parses and verifies a program. `path` names the program in messages, and a chip file that the
/// program refers to is looked up relative to `path`. Throws InputError with the line of the fault.
ProgramFile parse_program(std::string_view text, const std::string& path);

ProgramFile read_program(const std::string& path);

}  // namespace tpusim::ir
