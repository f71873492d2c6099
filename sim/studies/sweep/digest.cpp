#include "sim/studies/sweep/journal.h"

#include <dlfcn.h>
#include <link.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <fstream>

#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;

/// The file that holds the simulator's code. Inside Python it is the extension module, not the
/// interpreter.
std::string code_file() {
  Dl_info symbol;
  void* found = nullptr;
  dladdr1(&kChunkBytes, &symbol, &found, RTLD_DL_LINKMAP);
  const auto* object = static_cast<const link_map*>(found);
  // The loader gives the main program an empty name.
  return object != nullptr && *object->l_name != '\0' ? object->l_name : "/proc/self/exe";
}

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
  static const std::string kDigest = file_digest(code_file());
  return kDigest;
}

}  // namespace tpusim
