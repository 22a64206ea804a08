#include "tests/dashboard/browser.hpp"

#include <unistd.h>

namespace pgreshard::test {
namespace {

Arguments get_chromium_flags() {
  // With the pipe, the browser ends when its driver does.
  Arguments flags{"--headless",
                  "--remote-debugging-pipe",
                  "--disable-gpu",
                  "--disable-quic",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--disable-sync",
                  "--disable-dev-shm-usage",
                  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                  "--user-data-dir=" + create_temp_directory().string()};
  if (geteuid() == 0) flags.emplace_back("--no-sandbox");
  return flags;
}

}  // namespace

std::string fetch(const std::string& url, const Arguments& more) {
  Arguments command{"curl", "--silent", "--show-error", "--noproxy", "*", url};
  command.append_range(more);
  return run_checked({.command = command}).out;
}

Browser::Browser(const std::string& url)
    : driver_({.command = {"chromedriver", fmt::format("--port={}", port_.number())}}),
      url_(fmt::format("http://127.0.0.1:{}/session", port_.number())) {
  REQUIRE(wait_until([&] { return driver_.out().contains("started successfully"); }));
  nlohmann::json request;
  nlohmann::json& capabilities = request["capabilities"]["alwaysMatch"];
  capabilities["goog:chromeOptions"]["args"] = get_chromium_flags();
  capabilities["timeouts"]["script"] = std::chrono::milliseconds(default_timeout).count();
  url_ += "/" + post("", request).at("sessionId").get<std::string>();
  run_devtools_command("Emulation.setTimezoneOverride", {{"timezoneId", "Asia/Kolkata"}});
  set_viewport_width(1280);
  open_url(url);
}

nlohmann::json Browser::post(const std::string& path, const nlohmann::json& body) const {
  auto value = nlohmann::json::parse(fetch(url_ + path, {"--json", body.dump()})).at("value");
  if (value.contains("error")) FAIL(value.dump());
  return value;
}

void Browser::run_devtools_command(const std::string& command,
                                   const nlohmann::json& parameters) const {
  post("/goog/cdp/execute", {{"cmd", command}, {"params", parameters}});
}

std::string Browser::find_element_path(const std::string& selector) const {
  const auto element = post("/element", {{"using", "css selector"}, {"value", selector}});
  return "/element/" + element.front().get<std::string>();
}

void Browser::open_url(const std::string& url) const {
  post("/url", {{"url", url}});
}

void Browser::navigate_back() const {
  post("/back", nlohmann::json::object());
}

void Browser::set_viewport_width(int width) const {
  run_devtools_command(
      "Emulation.setDeviceMetricsOverride",
      {{"width", width}, {"height", 800}, {"deviceScaleFactor", 1}, {"mobile", false}});
}

void Browser::send_keys(const std::string& selector, const std::string& text) const {
  post(find_element_path(selector) + "/value", {{"text", text}});
}

void Browser::click_element(const std::string& selector) const {
  post(find_element_path(selector) + "/click", nlohmann::json::object());
}

nlohmann::json Browser::evaluate(const std::string& expression) const {
  return post("/execute/sync",
              {{"script", "return " + expression}, {"args", nlohmann::json::array()}});
}

std::string Browser::get_text(const std::string& selector) const {
  return evaluate(fmt::format("document.querySelector({}).innerText", to_javascript(selector)));
}

void Browser::wait_for_condition(const std::string& condition) const {
  // The page polls, which costs less than a request for each attempt. It must give up before curl
  // does.
  constexpr std::chrono::milliseconds timeout = default_timeout - std::chrono::seconds(10);
  const auto failure = evaluate(fmt::format(R"((async () => {{
      const deadline = Date.now() + {};
      while (!({})) {{
        if (Date.now() > deadline) return document.body.innerText;
        await new Promise((resolve) => setTimeout(resolve, 100));
      }}
      return null;
    }})())",
                                            timeout.count(), condition));
  INFO("expected: " << condition << "\nthe page shows: " << failure);
  REQUIRE(failure.is_null());
}

void Browser::wait_for_text(const std::string& selector,
                            const std::vector<std::string>& texts) const {
  wait_for_condition(fmt::format(R"([...document.querySelectorAll({})].some((element) =>
      {}.every((text) => element.innerText.replaceAll('\xa0', ' ').includes(text))))",
                                 to_javascript(selector), to_javascript(texts)));
}

}  // namespace pgreshard::test
