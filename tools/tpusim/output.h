// Where the program's words and files go.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tpusim {

/// To standard output. Throws std::system_error if the text does not arrive.
void print_output(std::string_view text);

/// To standard error, made printable: "tpusim: KIND: text".
void print_message(std::string_view kind, std::string_view text);

void print_warnings(const std::vector<std::string>& warnings);

/// Throws InputError unless the folder can be made and written in. Leaves nothing behind.
void check_output_folder(const std::string& folder);

}  // namespace tpusim
