#include "sim/support/output_file.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <utility>

#include "sim/support/error.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

/// The head of the list of files that have a temporary file. The list is consistent at every
/// moment, so that a signal handler may walk it.
std::atomic<OutputFile*> newest = nullptr;

void check(const std::string& path, std::error_code error) {
  if (error == std::errc::no_space_on_device || error == std::errc::io_error ||
      error == std::errc::file_too_large || error.value() == EDQUOT) {
    throw std::system_error(error, path + ": cannot write the file");
  }
  if (error) {
    throw InputError(path, "cannot write the file: " + error.message() + "; choose another path");
  }
}

/// Copies the owner and mode of `old_file` to `new_file`. Failures are ignored: only root may
/// change an owner, and some file systems have no modes.
void copy_owner_and_mode(const std::string& old_file, const std::string& new_file) {
  if (struct stat old{}; stat(old_file.c_str(), &old) == 0) {
    const uid_t owner = geteuid() == 0 ? old.st_uid : geteuid();
    std::ignore = chown(new_file.c_str(), owner, old.st_gid);
    std::ignore = chmod(new_file.c_str(), old.st_mode & ACCESSPERMS);
  }
}

}  // namespace

std::string output_target(const std::string& path) {
  std::error_code error;
  std::error_code absent;
  fs::path target = fs::weakly_canonical(fs::absolute(path, absent), error);
  // weakly_canonical stops at a link whose target does not exist yet.
  constexpr int kMostLinks = 40;
  for (int links = 0; !error && fs::is_symlink(target, absent); ++links) {
    require(links < kMostLinks, "{}: its symbolic links form a cycle; choose another path", path);
    target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target), error);
  }
  check(path, error);
  if (const fs::file_status old = fs::status(target, absent); fs::exists(old)) {
    require(!fs::is_directory(old),
            "{}: cannot write the file: it is a folder; choose another path", path);
    // The mode is checked explicitly: a rename needs no permission on the file, and access() lets
    // root write to any file.
    require((old.permissions() & fs::perms::owner_write) != fs::perms::none,
            "{}: the file is read-only; choose another path, or make it writable with chmod u+w",
            path);
    if (access(target.c_str(), W_OK) != 0) {
      check(path, {errno, std::generic_category()});
    }
  }
  return target;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  // A device or a pipe is written directly, since a rename would replace it with a file.
  std::error_code absent;
  if (!fs::is_other(path_, absent)) {
    target_ = output_target(path_);
    std::error_code error;
    fs::create_directories(fs::path(target_).parent_path(), error);
    check(path_, error);
    temporary_ = fmt::format("{}.{}.tmp", target_, getpid());
    older_ = newest.load();
    newest = this;
  }
  stream_.open(temporary_.empty() ? path_ : temporary_, std::ios::binary);
  if (!stream_) {
    forget_temporary();
  }
  check_stream();
  // Set the mode before writing, so that a private file's content is never readable by others.
  if (!temporary_.empty()) {
    copy_owner_and_mode(target_, temporary_);
  }
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) {
    static_cast<void>(unlink(temporary_.c_str()));
    forget_temporary();
  }
}

void OutputFile::remove_temporaries() {
  for (const OutputFile* file = newest; file != nullptr; file = file->older_) {
    static_cast<void>(unlink(file->temporary_.c_str()));
  }
}

void OutputFile::forget_temporary() {
  for (std::atomic<OutputFile*>* link = &newest; *link != nullptr; link = &link->load()->older_) {
    if (*link == this) {
      *link = older_.load();
      break;
    }
  }
  temporary_.clear();
}

void OutputFile::write(std::string_view bytes) {
  stream_ << bytes;
  check_stream();
}

void OutputFile::close() {
  if (stream_.is_open()) {
    stream_.close();
  }
  check_stream();
}

/// A rename within a folder is atomic, so a reader sees the old file or the new one.
void OutputFile::commit() {
  close();
  if (!temporary_.empty()) {
    std::error_code error;
    fs::rename(temporary_, target_, error);
    check(path_, error);
    forget_temporary();
  }
}

void OutputFile::check_stream() const {
  if (!stream_) {
    check(path_, {errno != 0 ? errno : EIO, std::generic_category()});
  }
}

}  // namespace tpusim
