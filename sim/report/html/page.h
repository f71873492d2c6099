// The frame that every HTML report shares. A page is a single file that works offline.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tpusim {

/// Returns a whole page that includes Chart.js and the styles and scripts that all pages share,
/// followed by the bundled .js and .css files that `sources` names, in order. The scripts find
/// `json` parsed as `DATA`, in which a count above 2^53 is a BigInt. The title and the data may
/// hold any text.
std::string format_page(std::string_view title, std::string_view json,
                        std::initializer_list<std::string_view> sources);

}  // namespace tpusim
