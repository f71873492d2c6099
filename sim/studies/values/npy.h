// Matrices in NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "sim/studies/values/matrix.h"

namespace tpusim {

/// Parses a matrix of floats, integers or booleans, in C or Fortran order and in either byte order.
/// Throws InputError at `place`.
Matrix parse_npy(std::string_view bytes, const std::string& place);

Matrix read_npy(const std::string& path);

/// The bytes of a .npy file. Its elements are int32 if that is the matrix's type, and otherwise
/// float32.
std::string format_npy(const Matrix& matrix);

}  // namespace tpusim
