#include "sim/studies/sweep/journal.h"

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <fstream>

#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;

}  // namespace

std::string digest(std::string_view bytes) {
  return to_string(boost::uuids::name_generator_sha1({})(bytes.data(), bytes.size()));
}

std::string file_digest(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string chunk(kChunkBytes, '\0');
  std::string digests;
  while (file) {
    file.read(chunk.data(), std::ssize(chunk));
    digests += digest({chunk.data(), static_cast<size_t>(file.gcount())});
  }
  if (!file.eof()) {
    throw InputError(path, "cannot read the file; check the path");
  }
  return digest(digests);
}

std::string program_digest() {
  static const std::string kDigest = file_digest("/proc/self/exe");
  return kDigest;
}

}  // namespace tpusim
