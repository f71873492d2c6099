#pragma once

#include <string>

#include "sim/result/result.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {

/// Describes the run in two lines: first the work, and then the hardware and the compiler.
std::pair<std::string, std::string> describe_run(const Result& result);

/// The terminal's summary of a run. It fits in 80 columns and 23 lines, which leaves one line for
/// the prompt.
std::string format_summary(const Result& result);

/// A table of the collectives by kind and axis, after a blank line; empty if there are none.
std::string format_collectives(const Result& result);

/// The meshes that `--mesh auto` ranked, after a blank line. Empty if there are none.
std::string format_meshes(const std::vector<MeshResult>& meshes);

/// The row of a summary that gives the error on the nearest measurements.
TextRow accuracy_row(const std::optional<Accuracy>& accuracy);

/// "at 1.46 a device-hour (USD, 2021)"
std::string describe_price(const Price& price);

/// The row that says what the host's RAM holds.
TextRow host_row(const HostMemory& host);

}  // namespace tpusim
