// .npy files put together by hand, from the format's description.
#pragma once

#include <cstring>
#include <string>
#include <vector>

namespace tpusim {

template <typename Element>
std::string raw_bytes(const std::vector<Element>& elements) {
  std::string bytes(elements.size() * sizeof(Element), '\0');
  std::memcpy(bytes.data(), elements.data(), bytes.size());
  return bytes;
}

inline std::string npy_with_header(const std::string& header, const std::string& data,
                                   char version = 1) {
  const std::string length{static_cast<char>(header.size() + 1), 0, 0, 0};
  return "\x93NUMPY" + std::string{version, 0} + length.substr(0, version == 1 ? 2 : 4) + header +
         "\n" + data;
}

inline std::string npy_file(const std::string& descr, const std::string& shape,
                            const std::string& data, char version = 1) {
  return npy_with_header(
      "{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + shape + ", }", data,
      version);
}

}  // namespace tpusim
