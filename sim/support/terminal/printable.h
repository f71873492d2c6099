// Users' text, made safe and tidy for a terminal.
#pragma once

#include <string>
#include <string_view>

namespace tpusim {

/// Spells out, as `\x1b`, every byte that could move the cursor, start an escape sequence or turn
/// the line's direction, and every byte that is not UTF-8. Other text is unchanged.
std::string printable(std::string_view text);

/// The same, but line ends stay.
std::string printable_lines(std::string_view text);

/// The characters in UTF-8 text.
size_t character_count(std::string_view text);

/// Printable, and at most `width` characters, which is at least 3. Names in a network differ at
/// both ends, so the middle gives way.
std::string elide(std::string_view text, size_t width);

}  // namespace tpusim
