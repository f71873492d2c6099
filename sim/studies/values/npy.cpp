#include "sim/studies/values/npy.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <filesystem>

#include "models/numerics/float16.h"
#include "models/numerics/rounding.h"
#include "sim/studies/values/npy_header.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

struct ElementFormat {
  std::string_view code;
  size_t bytes;
  DataType stored_as;
  double (*decode)(uint64_t bits);
};

template <typename Integer>
double integer(uint64_t bits) {
  return static_cast<double>(static_cast<Integer>(bits));
}

/// NumPy has no bfloat16 of its own, and saves the bfloat16 of ml_dtypes as two raw bytes, "V2".
constexpr auto kFormats = std::to_array<ElementFormat>({
    {"V2", 2, DataType::BFloat16,
     [](uint64_t bits) -> double { return bfloat16_from_bits(static_cast<uint16_t>(bits)); }},
    {"f2", 2, DataType::Float16,
     [](uint64_t bits) -> double { return float16_from_bits(static_cast<uint16_t>(bits)); }},
    {"f4", 4, DataType::Float32,
     [](uint64_t bits) -> double { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }},
    {"f8", 8, DataType::Float32, [](uint64_t bits) { return std::bit_cast<double>(bits); }},
    {"b1", 1, DataType::Int8, integer<uint8_t>},
    {"i1", 1, DataType::Int8, integer<int8_t>},
    {"u1", 1, DataType::Float32, integer<uint8_t>},
    {"i2", 2, DataType::Float32, integer<int16_t>},
    {"u2", 2, DataType::Float32, integer<uint16_t>},
    {"i4", 4, DataType::Float32, integer<int32_t>},
    {"u4", 4, DataType::Float32, integer<uint32_t>},
    {"i8", 8, DataType::Float32, integer<int64_t>},
    {"u8", 8, DataType::Float32, integer<uint64_t>},
});

const ElementFormat& find_format(std::string_view descr, const std::string& place) {
  const bool has_order = descr.find_first_of("<>|=") == 0;
  for (const ElementFormat& format : kFormats) {
    if (descr.substr(has_order ? 1 : 0) == format.code) {
      return format;
    }
  }
  throw InputError(place, fmt::format("the element type {} is not supported; convert to floats "
                                      "or integers, as with .astype('float32')",
                                      quote(descr)));
}

void check_shape(const std::vector<int64_t>& shape, const std::string& place) {
  if (shape.size() != 2 || shape[0] == 0 || shape[1] == 0) {
    throw InputError(place, fmt::format("the shape is ({}); expected a matrix: 2 dimensions, each "
                                        "at least 1, as from .reshape(rows, columns)",
                                        fmt::join(shape, ", ")));
  }
}

void check_length(const Matrix& matrix, const ElementFormat& format, size_t length) {
  // The size is computed in floating point, since a damaged shape may overflow any integer.
  const double expected = static_cast<double>(matrix.rows) * static_cast<double>(matrix.cols) *
                          static_cast<double>(format.bytes);
  const auto found = static_cast<double>(length);
  if (found != expected) {
    throw InputError(matrix.name,
                     fmt::format("the file {}: a {}x{} matrix takes {:.0f} bytes and it has {}; "
                                 "write it again with one numpy.save",
                                 found < expected ? "is truncated" : "goes on after its array",
                                 matrix.rows, matrix.cols, expected, length));
  }
}

uint64_t read_bits(std::string_view bytes, bool big_endian) {
  uint64_t bits = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    bits = bits << 8 | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return bits;
}

}  // namespace

Matrix parse_npy(std::string_view bytes, const std::string& place) {
  const NpyHeader header = take_npy_header(bytes, place);
  const ElementFormat& format = find_format(header.descr, place);
  check_shape(header.shape, place);
  Matrix matrix{place, header.shape[0], header.shape[1], format.stored_as};
  check_length(matrix, format, bytes.size());
  const int64_t elements = matrix.rows * matrix.cols;
  check_host_holds(static_cast<double>(elements), place);

  const bool big_endian = header.descr.starts_with('>');
  matrix.values.reserve(elements);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t col = 0; col < matrix.cols; ++col) {
      const size_t index = header.fortran_order ? col * matrix.rows + row : row * matrix.cols + col;
      matrix.values.push_back(
          format.decode(read_bits(bytes.substr(index * format.bytes, format.bytes), big_endian)));
    }
  }
  return matrix;
}

Matrix read_npy(const std::string& path) {
  // The element type is not known yet, so assume the widest, which gives the fewest elements. The
  // check then refuses only a file that would be too large with any type.
  std::error_code no_size;
  if (const uintmax_t size = std::filesystem::file_size(path, no_size); !no_size) {
    check_host_holds(static_cast<double>(size) / sizeof(double), path);
  }
  // The limit is a third of memory, since a growing string briefly takes three times its length.
  return parse_npy(read_file(path, host_memory_bytes() / 3), path);
}

std::string format_npy(const Matrix& matrix) {
  const bool integers = matrix.type == DataType::Int32;
  std::string bytes = format_npy_header(integers ? "<i4" : "<f4", matrix.rows, matrix.cols);
  bytes.reserve(bytes.size() + matrix.values.size() * sizeof(uint32_t));
  for (const double value : matrix.values) {
    const uint32_t bits = integers ? static_cast<uint32_t>(static_cast<int64_t>(value))
                                   : std::bit_cast<uint32_t>(static_cast<float>(value));
    for (int shift = 0; shift < 32; shift += 8) {
      bytes.push_back(static_cast<char>(bits >> shift));
    }
  }
  return bytes;
}

}  // namespace tpusim
