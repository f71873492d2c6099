#include "sim/studies/values/npy_header.h"

#include <fmt/core.h>

#include <set>

#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// Reads as much of Python's syntax as a header uses.
class DictionaryReader {
 public:
  DictionaryReader(std::string_view text, const std::string& place) : rest_(text), place_(place) {}

  NpyHeader read() {
    NpyHeader header;
    std::set<std::string_view> keys;
    expect("{");
    read_items("}", [&] {
      const std::string_view key = read_string();
      require(keys.insert(key).second, "each key once");
      expect(":");
      read_value(key, header);
    });
    require(keys.size() == 3, "the keys descr, fortran_order and shape");
    require(rest_.empty(), "the end");
    return header;
  }

 private:
  void require(bool holds, std::string_view expected) const {
    if (!holds) {
      throw InputError(place_, fmt::format("the .npy header is damaged: expected {} at {}; write "
                                           "the file again with numpy.save",
                                           expected, quote(rest_)));
    }
  }

  void skip_space() { take(rest_.find_first_not_of(" \t\r\n")); }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) {
      return false;
    }
    take(token.size());
    skip_space();
    return true;
  }

  void expect(std::string_view token) { require(accept(token), quote(token)); }

  template <typename ReadItem>
  void read_items(std::string_view closer, const ReadItem& read_item) {
    while (!accept(closer)) {
      read_item();
      if (!accept(",")) {
        expect(closer);
        return;
      }
    }
  }

  std::string_view read_string() {
    require(rest_.starts_with('\'') || rest_.starts_with('"'), "a string");
    const std::string_view mark = take(1);
    const std::string_view text = take(rest_.find(mark));
    expect(mark);
    return text;
  }

  void read_value(std::string_view key, NpyHeader& header) {
    if (key == "descr") {
      if (accept("[")) {
        throw InputError(place_, "a structured array is not supported; save one of its fields");
      }
      header.descr = read_string();
    } else if (key == "fortran_order") {
      header.fortran_order = accept("True");
      require(header.fortran_order || accept("False"), "True or False");
    } else {
      require(key == "shape", "only the keys descr, fortran_order and shape");
      expect("(");
      read_items(")", [&] {
        const std::string_view digits = take(rest_.find_first_not_of("0123456789"));
        require(!digits.empty(), "a size");
        header.shape.push_back(parse_integer(digits, place_ + ": shape", 0));
        accept("L");  // Python 2 marked its long integers.
      });
    }
  }

  std::string_view rest_;
  const std::string& place_;
};

}  // namespace

NpyHeader take_npy_header(std::string_view& bytes, const std::string& place) {
  const auto take = [&](size_t count) {
    if (bytes.size() < count) {
      throw InputError(place, "the file is truncated inside its header; write or copy it again");
    }
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  const auto take_byte = [&] { return size_t{static_cast<uint8_t>(take(1)[0])}; };

  if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
    throw InputError(place, fmt::format("this is {}not a .npy file; write a matrix with numpy.save",
                                        bytes.starts_with("PK") ? "an archive (.npz), " : ""));
  }
  take(kMagic.size());
  const size_t major = take_byte();
  const size_t minor = take_byte();
  if (major < 1 || major > 3 || minor != 0) {
    throw InputError(place, fmt::format(".npy version {}.{} is not supported; use 1.0, 2.0 or 3.0",
                                        major, minor));
  }
  size_t length = 0;
  for (size_t i = 0; i < (major == 1 ? 2U : 4U); ++i) {
    length |= take_byte() << (8 * i);
  }
  return DictionaryReader(take(length), place).read();
}

std::string format_npy_header(std::string_view descr, int64_t rows, int64_t cols) {
  // Data starts at a multiple of 64 bytes. Every matrix's header fits in 128.
  constexpr size_t kLength = 128 - kMagic.size() - 4;
  const std::string dictionary = fmt::format(
      "{{'descr': '{}', 'fortran_order': False, 'shape': ({}, {}), }}", descr, rows, cols);
  return std::string(kMagic) + std::string{1, 0, kLength, 0} +
         fmt::format("{:<{}}\n", dictionary, kLength - 1);
}

}  // namespace tpusim
