#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/driver/option_table.h"
#include "sim/result/result.h"

namespace tpusim {

/// One CSV line, quoted as RFC 4180 says. Numbers keep every digit. Text is made printable, and is
/// prefixed with an apostrophe if a spreadsheet would take it for a formula.
std::string format_csv_row(std::span<const SettingValue> cells);

/// The headings of layers.csv: `name`, `op`, the cost figures, `group`, `shapes` and `tiling`.
std::vector<SettingValue> layer_headings();

/// The lines of layers.csv below its headings, one for each layer.
std::string format_layer_rows(const Result& result);

/// The text of layers.csv.
std::string format_layers_csv(const Result& result);

}  // namespace tpusim
