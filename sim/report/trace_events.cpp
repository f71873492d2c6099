#include "sim/report/trace_events.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "sim/report/json.h"

namespace tpusim {
namespace {

constexpr size_t kLongestName = 120;

std::string track_header(int id, std::string_view name) {
  return fmt::format(
      ",\n"
      R"({{"ph":"M","pid":1,"tid":{},"name":"thread_name","args":{{"name":"{}"}}}})",
      id, name);
}

}  // namespace

TraceEventWriter::TraceEventWriter(const std::string& path, Hertz clock, int64_t most_events)
    : file_(path), microseconds_per_cycle_(1e6 / clock.real()), most_events_(most_events) {
  file_.write(R"({"displayTimeUnit":"ns","traceEvents":[)"
              "\n"
              R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"tpusim"}})");
  int id = 0;
  file_.write(track_header(layers_.id = ++id, "layers"));
  for (size_t unit = 0; unit < units_.values.size(); ++unit) {
    file_.write(track_header(units_.values[unit].id = ++id, kUnitNames.values[unit]));
  }
  file_.write(track_header(waits_.id = ++id, "mxu waits for"));
}

void TraceEventWriter::expect(const RunOutline& outline) {
  for (const std::string_view name : outline.layer_names) {
    layer_names_.push_back(json_string(name.substr(0, kLongestName)));
  }
  for (const std::string_view name : outline.tensor_names) {
    tensor_names_.push_back(json_string(name.substr(0, kLongestName)));
  }
  waits_.resolution = Cycles(outline.about_cycles.count() / most_events_);
  for (Track& track : units_.values) {
    track.resolution = waits_.resolution;
  }
}

void TraceEventWriter::on_span(const BusySpan& span) {
  extend(layers_, span);
  for (size_t unit = 0; unit < units_.values.size(); ++unit) {
    if (span.busy.values[unit]) {
      extend(units_.values[unit], span);
    }
  }
  if (span.awaited != nullptr || span.busy == PerUnit<bool>{}) {
    add_wait(span);
  }
}

void TraceEventWriter::add_wait(const BusySpan& span) {
  Wait wait;
  if (span.awaited != nullptr) {
    const Command& command = span.awaited->command;
    const auto* copy = std::get_if<Copy>(&command.work);
    // The only commands that take time and keep no unit busy are the waits for collectives.
    wait = {span.awaited->unit.value_or(Unit::Link),
            copy == nullptr ? command.result : copy->tensor, command.step};
  }
  const bool is_new = std::exchange(last_wait_, wait) != wait;
  last_waited_ = (is_new ? Cycles(0) : last_waited_) + (span.end - span.begin);
  extend(waits_, span, is_new);
  if (last_waited_ > waits_.waited) {
    waits_.wait = wait;
    waits_.waited = last_waited_;
  }
}

std::string TraceEventWriter::tensor_name(int tensor) const {
  return tensor < 0 ? "null" : tensor_names_[tensor];
}

void TraceEventWriter::extend(Track& track, const BusySpan& span, bool is_new) {
  const bool continues_slice =
      !is_new && span.begin == track.end && span.layer == track.layer && track.moved.empty();
  if (!continues_slice && span.begin - track.begin >= track.resolution) {
    close(track);
  }
  if (track.busy == Cycles(0)) {
    track.begin = span.begin;
    track.layer = span.layer;
  }
  track.end = span.end;
  track.busy += span.end - span.begin;
}

void TraceEventWriter::transfer_finished(const Copy& copy, Cycles /*now*/) {
  if (Track& track = units_[copy.outer == Space::Hbm ? Unit::Hbm : Unit::OnChip];
      track.busy > Cycles(0)) {
    track.moved[copy.tensor] += copy.outer_pattern().bytes();
  }
}

std::string TraceEventWriter::slice_args(const Track& track) const {
  if (const std::optional<Wait>& wait = track.wait) {
    return fmt::format(R"(,"waits_for":{{"unit":"{}","tensor":{},"tile":{}}})",
                       wait->unit ? kUnitNames[*wait->unit] : "launch", tensor_name(wait->tensor),
                       wait->tile);
  }
  if (track.moved.empty()) {
    return "";
  }
  Bytes bytes;
  int tensor = track.moved.begin()->first;
  for (const auto& [id, own] : track.moved) {
    bytes += own;
    tensor = own > track.moved.at(tensor) ? id : tensor;
  }
  return fmt::format(R"(,"tensor":{},"tensors":{},"bytes":{})", tensor_name(tensor),
                     track.moved.size(), bytes.count());
}

void TraceEventWriter::close(Track& track) {
  if (track.busy == Cycles(0)) {
    return;
  }
  // Both ends of a slice are truncated to whole nanoseconds in the same way, so that rounding never
  // makes slices overlap.
  const auto nanoseconds = [&](Cycles at) {
    return static_cast<int64_t>(at.real() * microseconds_per_cycle_ * 1000);
  };
  const bool is_wait_for_tensor = track.wait && track.wait->tensor >= 0;
  const int64_t begin = nanoseconds(track.begin);
  const int64_t length = nanoseconds(track.end) - begin;
  file_.write(fmt::format(
      ",\n"
      R"({{"ph":"X","pid":1,"tid":{},"name":{},"ts":{}.{:03},"dur":{}.{:03},"args":{{"busy_cycles":{}{}}}}})",
      track.id, is_wait_for_tensor ? tensor_name(track.wait->tensor) : layer_names_[track.layer],
      begin / 1000, begin % 1000, length / 1000, length % 1000, track.busy.count(),
      slice_args(track)));
  track.busy = track.waited = {};
  track.moved.clear();
  // Once a track has `most_events_` slices, its slices grow with the time, so that each doubling of
  // the time adds only a few hundred.
  if (++track.events >= most_events_) {
    track.resolution = std::max(track.resolution, Cycles(track.end.count() / 256));
  }
}

void TraceEventWriter::finish() {
  close(layers_);
  close(waits_);
  for (Track& track : units_.values) {
    close(track);
  }
  file_.write("\n]}\n");
  file_.commit();
}

}  // namespace tpusim
