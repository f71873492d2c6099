#include "sim/studies/sweep/digest.h"

#include <link.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cstring>
#include <fstream>
#include <span>

#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;

std::string_view find_build_id(std::string_view notes, size_t alignment) {
  const auto aligned = [&](size_t size) { return (size + alignment - 1) / alignment * alignment; };
  ElfW(Nhdr) note{};
  while (notes.size() >= sizeof note) {
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t start = aligned(sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      return notes.substr(start, note.n_descsz);
    }
    notes.remove_prefix(std::min(notes.size(), aligned(start + note.n_descsz)));
  }
  return {};
}

/// The loader lists the program first, and a result of 1 stops it there.
int read_build_id(dl_phdr_info* program, size_t /*size*/, void* id) {
  for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (segment.p_type == PT_NOTE) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
      const auto* notes = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
      static_cast<std::string*>(id)->append(
          find_build_id({notes, segment.p_memsz}, std::max<size_t>(segment.p_align, 4)));
    }
  }
  return 1;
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
  std::string id;
  dl_iterate_phdr(read_build_id, &id);
  return id.empty() ? file_digest("/proc/self/exe") : digest(id);
}

}  // namespace tpusim
