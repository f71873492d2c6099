// yaml-cpp holds all that stands in brackets before it reports any: 16 MiB of a list take it 10 s
// and 2 GiB. So a file that is plainly past a limit is refused from its punctuation alone.
#pragma once

#include <string>
#include <string_view>

namespace tpusim {

/// Throws InputError where the brackets nest too deep or the values become too many. The parser
/// still counts exactly, with indentation and aliases.
void check_yaml_size(std::string_view text, const std::string& file);

/// What a refusal says.
std::string yaml_too_deep();
std::string yaml_too_many_values();

}  // namespace tpusim
