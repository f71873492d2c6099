#include "sim/support/output_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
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

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  // A device or a pipe takes the bytes itself, since a rename would put a file in its place. A
  // folder fails to open, which is better learnt now than at the end.
  std::error_code absent;
  if (!fs::is_other(path_, absent) && !fs::is_directory(path_, absent)) {
    std::error_code error;
    const fs::path target = fs::weakly_canonical(path_, error);
    if (!error && target.has_parent_path()) {
      fs::create_directories(target.parent_path(), error);
    }
    check(path_, error);
    target_ = target.string();
    draft_ = fmt::format("{}.{}.tmp", target_, getpid());
  }
  if (!draft_.empty()) {
    older_ = newest.load();
    newest = this;
  }
  stream_.open(draft_.empty() ? path_ : draft_, std::ios::binary);
  if (!stream_) {
    forget_draft();
  }
  check_stream();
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
