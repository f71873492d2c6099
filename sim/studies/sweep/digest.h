// Short names for content, by which saved points are recognised.
#pragma once

#include <string>
#include <string_view>

namespace tpusim {

/// 36 characters that stand for the bytes.
std::string digest(std::string_view bytes);

/// Of a file of any size. Throws InputError if it cannot be read.
std::string file_digest(const std::string& path);

/// Changes whenever the running program's code or bundled files do.
std::string program_digest();

}  // namespace tpusim
