// Users' text, made safe and tidy for a terminal.
#pragma once

#include <string>
#include <string_view>

namespace tpusim {

/// Escapes, as in `\x1b`, every byte that could move the cursor, start an escape sequence or change
/// the direction of the text, and every byte that is not UTF-8. Other text is unchanged.
std::string printable(std::string_view text);

/// Like printable(), but keeps line ends.
std::string printable_lines(std::string_view text);

/// The number of characters in UTF-8 text.
size_t character_count(std::string_view text);

/// Makes the text printable and shortens it to `width` characters; `width` must be at least 3. The
/// middle is cut, since layer names differ at both ends.
std::string elide(std::string_view text, size_t width);

/// Breaks each line of printable text that is longer than `width` at its spaces. The rest of a line
/// is indented, and a word that cannot fit is elided.
std::string wrap_lines(std::string_view text, size_t width);

}  // namespace tpusim
