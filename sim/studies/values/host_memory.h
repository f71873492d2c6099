// Real values live in the host's memory, unlike anything else in a simulation.
#pragma once

#include <cstddef>
#include <string>

namespace tpusim {

size_t host_memory_bytes();

/// Throws InputError at `place` unless the host can hold that many operands and results, each in
/// every form that a product keeps of it.
void check_host_holds(double elements, const std::string& place);

}  // namespace tpusim
