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

/// The files that have a draft, as a list that is whole at every moment.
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

/// Neither call is checked: only root may give a file away, and some file systems have no modes.
void pass_on_access(const std::string& old_file, const std::string& new_file) {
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
    // A rename needs no permission on the file, and access() lets root write to any file.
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
  // A device or a pipe takes the bytes itself, since a rename would put a file in its place.
  std::error_code absent;
  if (!fs::is_other(path_, absent)) {
    target_ = output_target(path_);
    std::error_code error;
    fs::create_directories(fs::path(target_).parent_path(), error);
    check(path_, error);
    draft_ = fmt::format("{}.{}.tmp", target_, getpid());
    older_ = newest.load();
    newest = this;
  }
  stream_.open(draft_.empty() ? path_ : draft_, std::ios::binary);
  if (!stream_) {
    forget_draft();
  }
  check_stream();
  // The draft of a private file is private before it holds anything.
  if (!draft_.empty()) {
    pass_on_access(target_, draft_);
  }
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) {
    static_cast<void>(unlink(draft_.c_str()));
    forget_draft();
  }
}

void OutputFile::remove_drafts() {
  for (const OutputFile* file = newest; file != nullptr; file = file->older_) {
    static_cast<void>(unlink(file->draft_.c_str()));
  }
}

void OutputFile::forget_draft() {
  for (std::atomic<OutputFile*>* link = &newest; *link != nullptr; link = &link->load()->older_) {
    if (*link == this) {
      *link = older_.load();
      break;
    }
  }
  draft_.clear();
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
  if (!draft_.empty()) {
    std::error_code error;
    fs::rename(draft_, target_, error);
    check(path_, error);
    forget_draft();
  }
}

void OutputFile::check_stream() const {
  if (!stream_) {
    check(path_, {errno != 0 ? errno : EIO, std::generic_category()});
  }
}

}  // namespace tpusim
