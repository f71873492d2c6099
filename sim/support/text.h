// Small operations on what users type.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tpusim {

using Names = std::span<const std::string_view>;

inline constexpr int64_t kMaxInteger = std::numeric_limits<int64_t>::max();

std::string_view trim(std::string_view text);

/// Converts ASCII letters to lower case, and leaves other bytes unchanged, whatever the locale.
std::string lower_case(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

/// Splits at each separator. Empty fields are kept, so n separators give n + 1 fields.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The text in single quotes for a message: control characters escaped, and cut short if long.
std::string quote(std::string_view text);

/// The position of `name` among `names`, ignoring case.
std::optional<size_t> find_name(std::string_view name, Names names);

/// The name of which `name` is most likely a misspelling, if any is close.
std::optional<std::string_view> nearest_name(std::string_view name, Names names);

/// "unknown WHAT 'name'; did you mean 'x'? Choose from: x, y, z". The list is cut after
/// `most_listed` names.
std::string unknown_name(std::string_view what, std::string_view name, Names names,
                         size_t most_listed = 40);

// Each parser below ignores surrounding space, and must consume all other text. Otherwise it throws
// InputError at `place`.

/// The position of `name` among `names`, ignoring case. `what` is the kind of name for the error
/// message, such as "dataflow".
size_t parse_choice(std::string_view name, Names names, std::string_view what,
                    const std::string& place);

/// Parses decimal digits with an optional sign. The value must lie between `min` and `max`.
int64_t parse_integer(std::string_view text, const std::string& place, int64_t min = -kMaxInteger,
                      int64_t max = kMaxInteger);

/// Parses a real number, which must be finite.
double parse_real(std::string_view text, const std::string& place);

/// true/false, yes/no or on/off, in any case.
bool parse_bool(std::string_view text, const std::string& place);

}  // namespace tpusim
