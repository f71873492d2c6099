// The header of a .npy file, as numpy.lib.format describes it: a magic string, a version, a length
// and a Python dictionary.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tpusim {

struct NpyHeader {
  /// Byte order, kind and size: "<f4".
  std::string descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

/// Takes the header off the front of `bytes`. Throws InputError at `place`.
NpyHeader take_npy_header(std::string_view& bytes, const std::string& place);

/// The exact header that NumPy writes before a matrix in C order.
std::string format_npy_header(std::string_view descr, int64_t rows, int64_t cols);

}  // namespace tpusim
