#include "sim/support/terminal/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/support/terminal/figures.h"

namespace tpusim {
namespace {

constexpr std::chrono::milliseconds kQuietTime{500};
constexpr std::chrono::milliseconds kRedrawTime{100};

std::string format_time_left(double seconds) {
  if (seconds >= 3600) {
    return format_duration(seconds);
  }
  const auto whole = std::lround(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

std::string format_progress(double fraction, double elapsed_seconds) {
  const double done = std::clamp(fraction, 0.0, 1.0);
  std::string line = fmt::format("[{}] {:3.0f}%", format_bar(done), 100 * done);
  if (done > 0) {
    line += "  " + format_time_left(elapsed_seconds * (1 - done) / done) + " left";
  }
  return line;
}

ProgressBar::ProgressBar(int descriptor, Time start)
    : descriptor_(descriptor),
      enabled_(isatty(descriptor) == 1),
      start_(start),
      next_draw_(start + kQuietTime) {}

ProgressBar::~ProgressBar() {
  if (drawn_) {
    draw("");
  }
}

void ProgressBar::update(double fraction) {
  const Time now = Time::clock::now();
  if (enabled_ && now >= next_draw_) {
    next_draw_ = now + kRedrawTime;
    draw(format_progress(fraction, std::chrono::duration<double>(now - start_).count()));
  }
}

void ProgressBar::draw(const std::string& line) {
  const std::string text = "\r" + line + "\x1b[K";  // The escape erases the rest of the line.
  drawn_ = write(descriptor_, text.data(), text.size()) > 0;
}

}  // namespace tpusim
