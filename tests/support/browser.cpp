#include "tests/support/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using nlohmann::json;

/// Axes and labels are grey, so a chart with data has a pixel whose channels differ.
constexpr const char* kPrelude = R"(
  const blankCharts = () => [...document.querySelectorAll('canvas')].filter(canvas => {
    const area = Chart.getChart(canvas)?.chartArea ??
        {left: 0, top: 0, width: canvas.width, height: canvas.height};
    const {data} = canvas.getContext('2d').getImageData(area.left, area.top, area.width, area.height);
    return !data.some((red, i) => i % 4 === 0 && data[i + 3] > 100 && Math.abs(red - data[i + 2]) > 30);
  }).map(canvas => canvas.ariaLabel);
  await new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)));
)";

/// Speaks the DevTools protocol over descriptors 3 and 4: JSON messages, each ended by a zero byte.
class Browser {
 public:
  Browser() {
    std::vector<std::string> command{"chromium",
                                     "--headless",
                                     "--disable-gpu",
                                     "--disable-quic",
                                     "--no-first-run",
                                     "--disable-background-networking",
                                     "--disable-component-update",
                                     "--disable-sync",
                                     "--remote-debugging-pipe",
                                     "--user-data-dir=" + profile_.path()};
    if (geteuid() == 0) {
      command.emplace_back("--no-sandbox");  // It does not start as root otherwise.
    }
    std::vector<char*> argv(command.size() + 1);
    std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });

    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::system_error(errno, std::generic_category(), "socketpair");
    }
    socket_ = ends[0];
    const timeval patience{.tv_sec = 120};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 3);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 4);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const int error = posix_spawnp(&child_, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) {
      close(socket_);
      throw std::system_error(error, std::generic_category(), command[0]);
    }
  }
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser() {
    close(socket_);
    kill(child_, SIGTERM);
    waitpid(child_, nullptr, 0);
  }

  PageVisit visit(const std::string& url, const std::string& script, int width) {
    const json target = call("Target.createTarget", {{"url", "about:blank"}}).at("targetId");
    tab_ = call("Target.attachToTarget", {{"targetId", target}, {"flatten", true}}).at("sessionId");
    for (const std::string domain : {"Page", "Runtime", "Log", "Network"}) {
      call(domain + ".enable", json::object());
    }
    call("Emulation.setDeviceMetricsOverride",
         {{"width", width}, {"height", 900}, {"deviceScaleFactor", 1}, {"mobile", false}});
    load("Page.navigate", {{"url", url}});
    return evaluate(script);
  }

  PageVisit leave_and_return(const std::string& script) {
    const json history = call("Page.getNavigationHistory", json::object());
    load("Page.navigate", {{"url", "data:text/html,elsewhere"}});
    page_requested_ = false;
    load("Page.navigateToHistoryEntry", {{"entryId", history.at("entries").back().at("id")}});
    return evaluate(script);
  }

 private:
  void load(const std::string& method, const json& parameters) {
    loaded_ = false;
    call(method, parameters);
    while (!loaded_) {
      receive();
    }
  }

  PageVisit evaluate(const std::string& script) {
    const json reply =
        call("Runtime.evaluate", {{"expression", "(async () => {" + (kPrelude + script) + "\n})()"},
                                  {"awaitPromise", true},
                                  {"returnByValue", true}});
    if (reply.contains("exceptionDetails")) {
      visit_.errors.push_back(reply["exceptionDetails"].dump());
    }
    visit_.value = reply.at("result").value("value", json()).dump();
    return visit_;
  }

  json call(const std::string& method, const json& parameters) {
    json request{{"id", ++calls_}, {"method", method}, {"params", parameters}};
    if (!tab_.empty()) {
      request["sessionId"] = tab_;
    }
    const std::string text = request.dump();
    send(socket_, text.c_str(), text.size() + 1, MSG_NOSIGNAL);
    json reply = receive();
    while (reply.value("id", 0) != calls_) {
      reply = receive();
    }
    if (!reply.contains("result")) {
      throw std::runtime_error(method + ": " + reply.dump());
    }
    return reply["result"];
  }

  json receive() {
    while (pending_.find('\0') == std::string::npos) {
      std::array<char, 65536> bytes{};
      const ssize_t count = read(socket_, bytes.data(), bytes.size());
      if (count <= 0) {
        throw std::runtime_error(
            "chromium stopped answering; `chromium --headless --dump-dom about:blank` may say why");
      }
      pending_.append(bytes.data(), static_cast<size_t>(count));
    }
    const size_t end = pending_.find('\0');
    json message = json::parse(pending_.substr(0, end));
    pending_.erase(0, end + 1);
    note(message.value("method", ""), message["params"]);
    return message;
  }

  void note(const std::string& event, json& details) {
    const auto serious = [](const json& level) { return level == "error" || level == "warning"; };
    if (event == "Page.loadEventFired") {
      loaded_ = true;
    } else if (event == "Network.requestWillBeSent") {
      const std::string url = details["request"]["url"];
      if (std::exchange(page_requested_, true) && !url.starts_with("data:")) {
        visit_.requests.push_back(url);
      }
    } else if (event == "Runtime.exceptionThrown" ||
               (event == "Runtime.consoleAPICalled" && serious(details["type"])) ||
               (event == "Log.entryAdded" && serious(details["entry"]["level"]) &&
                details["entry"]["source"] != "rendering")) {  // Hints about reading pixels.
      visit_.errors.push_back(details.dump());
    }
  }

  TempDir profile_;
  pid_t child_ = 0;
  int socket_ = -1;
  int calls_ = 0;
  bool loaded_ = false;
  bool page_requested_ = false;
  std::string tab_;
  std::string pending_;
  PageVisit visit_;
};

}  // namespace

bool have_browser() { return run_script("command -v chromium").status == 0; }

PageVisit visit_page(const std::string& path, const std::string& script, int width) {
  return Browser().visit("file://" + path, script, width);
}

PageVisit revisit_page(const std::string& path, const std::string& before,
                       const std::string& after) {
  Browser browser;
  // Chromium saves the controls' values up to a second after they change, and restores them some
  // time after the page has loaded.
  const std::string pause = "await new Promise(done => setTimeout(done, 1500));";
  browser.visit("file://" + path, before + pause, 1280);
  return browser.leave_and_return(pause + after);
}

}  // namespace tpusim
