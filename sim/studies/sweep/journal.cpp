#include "sim/studies/sweep/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <vector>

#include "sim/support/error.h"
#include "sim/support/result_format.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHeader = "tpusim sweep format ";
constexpr std::string_view kExtension = ".log";
constexpr size_t kChecksumSize = 8;
constexpr mode_t kFileMode = 0666;
/// The interval between syncs, which is the most work that a power cut can lose. Syncing after
/// every point would take longer than simulating the point.
constexpr std::chrono::seconds kSyncInterval{10};

std::string checksum(std::string_view text) { return digest(text).substr(0, kChecksumSize); }

std::string_view take_until_tab(std::string_view& line) {
  const std::string_view field = line.substr(0, line.find('\t'));
  line.remove_prefix(std::min(line.size(), field.size() + 1));
  return field;
}

/// A journal has the format number of result.json, since its points hold a result's figures. Points
/// of an older format are never mixed with new ones, because a point's key covers the program that
/// ran it.
bool is_known_format(std::string_view text) {
  int format = 0;
  const char* end = std::from_chars(text.begin(), text.end(), format).ptr;
  return end == text.end() && format >= 1 && format <= kResultFormat;
}

void read_records(const fs::path& path, const std::function<void(const Record&)>& visit) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw InputError(path, "cannot read these saved points; check the file's permissions");
  }
  for (std::string line; std::getline(file, line) && !file.eof();) {
    std::string_view rest = line;
    if (rest.starts_with(kHeader) && !is_known_format(rest.substr(kHeader.size()))) {
      throw InputError(path,
                       fmt::format("the points were saved in format {}, and this tpusim "
                                   "reads up to format {}; update it, or give -o another folder",
                                   quote(rest.substr(kHeader.size())), kResultFormat));
    }
    const std::string_view sum = take_until_tab(rest);
    if (sum == checksum(rest)) {
      const std::string_view key = take_until_tab(rest);
      const bool retry = take_until_tab(rest) == "retry";
      if (is_outcome(rest)) {
        visit({key, retry, rest});
      }
    }
  }
}

}  // namespace

void Journal::read(const std::function<void(const Record&)>& visit) const {
  std::error_code absent;
  if (!fs::exists(folder_, absent)) {
    return;
  }
  if (!fs::is_directory(folder_)) {
    throw InputError(folder_,
                     "a sweep saves its points in a folder of this name; move the file, "
                     "or give -o another folder");
  }
  std::vector<fs::path> paths{fs::directory_iterator(folder_), fs::directory_iterator()};
  std::ranges::sort(paths);
  for (const fs::path& path : paths) {
    if (path.extension() == kExtension && fs::is_regular_file(path, absent)) {
      read_records(path, visit);
    }
  }
}

void Journal::append(const Record& record) {
  if (!file_.is_open()) {
    open_file();
  }
  const std::string body =
      fmt::format("{}\t{}\t{}", record.key, record.retry ? "retry" : "done", record.outcome);
  write_all(fmt::format("{}\t{}\n", checksum(body), body));
  if (std::chrono::steady_clock::now() - synced_ > kSyncInterval) {
    sync();
  }
}

void Journal::sync() {
  if (file_.is_open() && fdatasync(file_.get()) != 0 && errno != EINVAL) {
    fail();
  }
  synced_ = std::chrono::steady_clock::now();
}

/// A failure to lock is ignored, since some cluster file systems have no locks. At worst, two
/// shards then write the same results.
Descriptor Journal::lock() const {
  Descriptor file(open((folder_ + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kFileMode));
  flock(file.get(), LOCK_EX);
  return file;
}

void Journal::open_file() {
  fs::create_directories(folder_);
  for (int number = 1; !file_.is_open(); ++number) {
    const std::string path = fmt::format("{}/{:06}{}", folder_, number, kExtension);
    const int opened = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode);
    if (opened < 0 && errno != EEXIST) {
      fail();
    }
    file_ = Descriptor(opened);
  }
  write_all(fmt::format("{}{}\n", kHeader, kResultFormat));
}

void Journal::write_all(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
    if (written < 0) {
      fail();
    }
    bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void Journal::fail() const {
  const int error = errno;
  throw std::system_error(
      error, std::generic_category(),
      folder_ + ": cannot save a point; once there is room, the same command resumes");
}

}  // namespace tpusim
