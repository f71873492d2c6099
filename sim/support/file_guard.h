// Keeps a program from replacing a file that it reads. It names its outputs before it reads
// anything, and every reader reports what it opens, so no list of inputs has to be kept complete.
#pragma once

#include <string>

namespace tpusim {

/// Throws InputError if the file may not be replaced, if it is an earlier output, or if either
/// would be the other's folder.
void reserve_output(const std::string& path, const std::string& flag);

/// For a process that runs one command after another.
void forget_outputs();

/// Throws InputError if the file is an output, under any name.
void note_input(const std::string& path);

}  // namespace tpusim
