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

/// What a program was compiled from. Reports show it, and it changes no cycle.
struct Origin {
  std::string name;
  int64_t batch = 1;
  /// Of one batch; 0 unless it is a language model.
  int64_t tokens = 0;
  /// "inference", "prefill", "decode" or "training".
  std::string phase = "inference";
  /// Empty for the type that the arrays multiply first.
  std::string precision;
  /// The profile that it was compiled with.
  std::string compiler = "none";
  Mesh mesh;
  /// The peak in HBM; 0 for all of the program's tensors together.
  Bytes memory;
  int64_t parameters = 0;
};

struct ProgramFile {
  Program program;
  ChipConfig chip;
  Origin origin;
};

/// By the name's extension.
bool is_program_file(std::string_view path);

std::string format_program(const Program& program, const ChipConfig& chip, const Origin& origin);

/// The tensors, kernels, collectives and launches alone.
std::string format_code(const Program& program, const ChipSpec& chip);

/// Reads and verifies a program. `path` names it in messages, and locates a chip file that it
/// names. Throws InputError with the line of the fault.
ProgramFile parse_program(std::string_view text, const std::string& path);

ProgramFile read_program(const std::string& path);

}  // namespace tpusim::ir
