// Keeps the program from overwriting a file that it reads. The program reserves its outputs before
// it reads anything, and every reader reports each file that it opens, so nobody has to keep a list
// of inputs.
#pragma once

#include <string>

namespace tpusim {

/// Reserves an output. Throws InputError if the file may not be replaced, if it is already
/// reserved, or if it and another output would lie one inside the other.
void reserve_output(const std::string& path, const std::string& flag);

/// Releases all reserved outputs, for a process that runs one command after another.
void forget_outputs();

/// Reports that a file is about to be read. Throws InputError if the file is a reserved output,
/// even through another path or a link.
void note_input(const std::string& path);

}  // namespace tpusim
