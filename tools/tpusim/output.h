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

/// Throws InputError unless the file, or these files in the folder, can be written without
/// replacing another output or a read-only file. Leaves nothing behind.
void guard_output(const std::string& path, const std::string& flag,
                  const std::vector<std::string_view>& files);

/// From now on a signal that ends the program leaves no temporary file.
void handle_signals();

/// What Ctrl-C then prints. It must last.
void set_interrupt_message(const char* message);

}  // namespace tpusim
