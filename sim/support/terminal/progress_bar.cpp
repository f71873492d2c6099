#include "sim/support/terminal/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/support/interrupt.h"
#include "sim/support/terminal/figures.h"

namespace tpusim {
namespace {

constexpr std::chrono::milliseconds kQuietTime{500};
constexpr std::chrono::milliseconds kRedrawTime{100};
/// Work is long from two minutes on, which takes a few seconds to tell.
constexpr double kLongSeconds = 120;
constexpr double kSecondsToJudge = 3;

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
      is_terminal_(isatty(descriptor) == 1),
      start_(start),
      next_draw_(start + kQuietTime) {}

ProgressBar::~ProgressBar() {
  if (drawn_) {
    draw("");
  }
}

void ProgressBar::update(double fraction) {
  poll_interrupt();
  const Time now = Time::clock::now();
  start_ = fraction > 0 ? start_ : now;
  if (now < next_draw_) {
    return;
  }
  next_draw_ = now + kRedrawTime;
  const double elapsed = std::chrono::duration<double>(now - start_).count();
  if (is_terminal_) {
    draw(format_progress(fraction, elapsed));
  } else if (!noted_ && elapsed >= kSecondsToJudge && elapsed >= kLongSeconds * fraction) {
    const std::string note =
        fmt::format("tpusim: note: this will take about {}\n", format_duration(elapsed / fraction));
    noted_ = write(descriptor_, note.data(), note.size()) != 0;
  }
}

void ProgressBar::draw(const std::string& line) {
  const std::string text = "\r" + line + "\x1b[K";  // The escape erases the rest of the line.
  drawn_ = write(descriptor_, text.data(), text.size()) > 0;
}

}  // namespace tpusim
