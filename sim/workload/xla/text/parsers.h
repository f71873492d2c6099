// The parsers of the two formats, and the parts that they share. All throw TextError.
#pragma once

#include "sim/workload/xla/text/scanner.h"

namespace tpusim::xla {

Module parse_stablehlo(Scanner in);
Module parse_hlo(Scanner in);

inline constexpr const char* kTwoPrograms =
    "the file has two programs, and the second begins here; keep one module in each file";

/// Records the axes of Shardy's meshes, such as <["data"=2, "model"=4]>.
void read_meshes(std::string_view text, Module& module);

/// Parses Shardy's shardings, such as <@mesh, [{"data"}, {}]>, or one of GSPMD's, such as
/// {devices=[2,1]<=[2]}. Records in the module whether any divides an array.
std::vector<Sharding> read_shardings(std::string_view text, Module& module);

/// Records the number of devices along the axes of a `shard_map`, such as {"data", "model"}.
void read_manual_axes(std::string_view text, const Module& module, Instruction& op);

/// Records the devices that a permutation's pairs of source and target mention.
void read_device_pairs(std::string_view text, Module& module);

}  // namespace tpusim::xla
