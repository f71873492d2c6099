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
constexpr double kLongSeconds = 120;

std::string format_time_left(double seconds) {
  if (seconds >= 3600) {
    return format_duration(seconds);
  }
  const auto whole = std::lround(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

}  // namespace

std::string format_progress(double fraction, std::optional<double> seconds_left) {
  const double done = std::clamp(fraction, 0.0, 1.0);
  std::string line = fmt::format("[{}] {:3.0f}%", format_bar(done), 100 * done);
  if (seconds_left) {
    line += "  " + format_time_left(*seconds_left) + " left";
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

void ProgressBar::update(double fraction, Time now) {
  poll_interrupt();
  if (now < next_draw_) {
    return;
  }
  next_draw_ = now + kRedrawTime;
  const double elapsed = std::chrono::duration<double>(now - start_).count();
  const std::optional<double> left = wait_.update(elapsed, fraction);
  if (is_terminal_) {
    draw(format_progress(fraction, left));
    return;
  }
  if (noted_estimate_ || fraction >= 1 || elapsed + left.value_or(0) < kLongSeconds) {
    return;
  }
  if (left) {
    noted_estimate_ = note("this will take about " + format_duration(elapsed + *left));
  } else if (!noted_fraction_) {
    noted_fraction_ = note(
        fmt::format("{} is done after {}", format_percent(fraction), format_duration(elapsed)));
  }
}

bool ProgressBar::note(const std::string& text) const {
  const std::string line = fmt::format("tpusim: note: {}\n", text);
  return write(descriptor_, line.data(), line.size()) != 0;
}

void ProgressBar::draw(const std::string& line) {
  const std::string text = "\r" + line + "\x1b[K";  // The escape erases the rest of the line.
  drawn_ = write(descriptor_, text.data(), text.size()) > 0;
}

}  // namespace tpusim
