#include "sim/studies/serving/requests.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>
#include <random>

#include "models/base/integer.h"
#include "sim/driver/option_table.h"
#include "sim/support/csv.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

constexpr size_t kMaxTraceBytes = size_t{32} << 20;
constexpr int64_t kMaxTokens = int64_t{1} << 30;
/// About 3,000 years, which is beyond any time since 1970.
constexpr double kMaxSeconds = 1e11;

/// The headings of a column, in Azure's, BurstGPT's and Vidur's traces.
using Headings = std::array<std::string_view, 3>;
constexpr Headings kArrival{"TIMESTAMP", "Timestamp", "arrived_at"};
constexpr Headings kPrompt{"ContextTokens", "Request tokens", "num_prefill_tokens"};
constexpr Headings kGenerate{"GeneratedTokens", "Response tokens", "num_decode_tokens"};

std::optional<size_t> find_column(const CsvRow& header, const Headings& headings,
                                  const std::string& path) {
  const auto matches = [&](const std::string& cell) {
    return find_name(cell, headings).has_value();
  };
  require(std::ranges::count_if(header.cells, matches) <= 1,
          "{}:{}: two columns are named {}; keep one", path, header.line,
          fmt::join(headings, " or "));
  const auto found = std::ranges::find_if(header.cells, matches);
  return found == header.cells.end() ? std::nullopt
                                     : std::optional<size_t>(found - header.cells.begin());
}

size_t required_column(const CsvRow& header, const Headings& headings, const std::string& path) {
  const std::optional<size_t> column = find_column(header, headings, path);
  if (!column) {
    refuse("{}:{}: no column is named {}; give the trace a first row with one of these headings",
           path, header.line, fmt::join(headings, " or "));
  }
  return *column;
}

/// Seconds, or a date and a time as in "2023-11-16 18:15:46.68", perhaps with a time zone.
double parse_arrival(std::string_view cell, const std::string& place) {
  if (cell.find(':') == std::string_view::npos) {
    const double seconds = parse_real(cell, place);
    require(std::abs(seconds) <= kMaxSeconds, "{}: {} is out of range; give the time in seconds",
            place, quote(cell));
    return seconds;
  }
  std::string text(cell);
  std::ranges::replace(text, 'T', ' ');
  std::tm time{};
  double fraction = 0;
  const char* rest = strptime(text.c_str(), "%Y-%m-%d %H:%M:%S", &time);
  if (rest != nullptr && *rest == '.') {
    rest = std::from_chars(rest, text.data() + text.size(), fraction).ptr;
  }
  rest = rest != nullptr && *rest != '\0' ? strptime(rest, "%z", &time) : rest;
  require(rest != nullptr && *rest == '\0',
          "{}: {} is not a time; give seconds, or a date and a time such as 2023-11-16 18:15:46.68",
          place, quote(cell));
  const int64_t offset = time.tm_gmtoff;
  return real(timegm(&time) - offset) + fraction;
}

/// pandas writes whole numbers as "512.0" if their column ever had a gap.
int64_t parse_tokens(std::string_view cell, const std::string& place) {
  return parse_count(cell.ends_with(".0") ? cell.substr(0, cell.size() - 2) : cell, place, 0,
                     kMaxTokens);
}

}  // namespace

RequestList read_requests(const std::string& path) {
  const std::string text = read_text_file(path, kMaxTraceBytes);
  std::vector<CsvRow> rows = located([&] { return path; }, [&] { return parse_csv(text); });
  require(!rows.empty(),
          "{}: the trace is empty; give a row of headings, and a row for each request", path);
  // A title may stand above the headings.
  const auto header = std::ranges::find_if(
      rows, [&](const CsvRow& row) { return find_column(row, kPrompt, path).has_value(); });
  rows.erase(rows.begin(), header == rows.end() ? rows.begin() : header);
  const std::optional<size_t> arrival = find_column(rows[0], kArrival, path);
  const size_t prompt = required_column(rows[0], kPrompt, path);
  const size_t generate = required_column(rows[0], kGenerate, path);

  RequestList list;
  std::vector<Request>& requests = list.requests;
  for (const CsvRow& row : std::span(rows).subspan(1)) {
    const auto place = [&](size_t column) {
      return fmt::format("{}:{}: {}", path, row.line, rows[0].cells[column]);
    };
    require(row.cells.size() <= rows[0].cells.size(),
            "{}:{}: the row has more cells than there are headings; remove the extra ones, or put "
            "a cell that holds a separator in quotes",
            path, row.line);
    requests.push_back({arrival ? parse_arrival(row.cell(*arrival), place(*arrival)) : 0,
                        parse_tokens(row.cell(prompt), place(prompt)),
                        parse_tokens(row.cell(generate), place(generate))});
  }
  // BurstGPT lists the requests that failed, with no tokens.
  if (const size_t failed = std::erase_if(
          requests, [](const Request& one) { return one.prompt == 0 || one.generate == 0; })) {
    list.warnings.push_back(
        fmt::format("{}: {} of the {} requests have no prompt or no response, and are left out",
                    path, failed, rows.size() - 1));
  }
  require(!requests.empty(), "{}: the trace has no request with tokens; add a row for each", path);
  std::ranges::stable_sort(requests, {}, &Request::arrival);
  for (const double first = requests[0].arrival; Request & request : requests) {
    request.arrival -= first;
  }
  return list;
}

double arrival_rate(const std::vector<Request>& requests) {
  return requests.back().arrival > 0 ? real(std::ssize(requests) - 1) / requests.back().arrival : 0;
}

std::vector<Request> at_rate(std::vector<Request> requests, double rate) {
  if (arrival_rate(requests) == 0) {
    std::mt19937_64 random(requests.size());
    std::exponential_distribution<double> gap;
    for (size_t at = 1; at < requests.size(); ++at) {
      requests[at].arrival = requests[at - 1].arrival + gap(random);
    }
  }
  for (const double stretch = arrival_rate(requests) / rate; Request & request : requests) {
    request.arrival *= stretch;
  }
  return requests;
}

}  // namespace tpusim
