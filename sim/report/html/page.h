// What every HTML page shares: one file that works offline.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tpusim {

/// A whole page, with Chart.js, page.css, page.js and table.js. `sources` names more .js and .css
/// files, bundled from any folder, which follow in order. The scripts find `json` parsed as `DATA`,
/// where a count above 2^53 is a BigInt. The title and the data may hold any text.
std::string format_page(std::string_view title, std::string_view json,
                        std::initializer_list<std::string_view> sources);

}  // namespace tpusim
