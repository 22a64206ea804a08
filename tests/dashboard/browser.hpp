#pragma once

#include "tests/support/harness.hpp"

namespace pgreshard::test {

/// The body of the answer. `more` are further arguments of curl.
std::string fetch(const std::string& url, const Arguments& more = {});

/// Headless Chromium with one page open, driven through ChromeDriver. Its time zone is UTC+5:30.
class Browser {
 public:
  explicit Browser(const std::string& url);

  void open_url(const std::string& url) const;
  void navigate_back() const;
  void set_viewport_width(int width) const;
  /// Types `text` into the element that matches the CSS `selector`.
  void send_keys(const std::string& selector, const std::string& text) const;
  void click_element(const std::string& selector) const;

  /// The value of a JavaScript expression in the page.
  nlohmann::json evaluate(const std::string& expression) const;
  /// The rendered text of the first element that matches `selector`.
  [[nodiscard]] std::string get_text(const std::string& selector) const;

  /// Fails the test unless the JavaScript `condition` becomes true.
  void wait_for_condition(const std::string& condition) const;
  /// Waits until one element that matches `selector` shows all of `texts`.
  void wait_for_text(const std::string& selector, const std::vector<std::string>& texts) const;

 private:
  nlohmann::json post(const std::string& path, const nlohmann::json& body) const;
  void run_devtools_command(const std::string& command, const nlohmann::json& parameters) const;
  [[nodiscard]] std::string find_element_path(const std::string& selector) const;

  Port port_;
  Process driver_;
  std::string url_;
};

/// `value` as a JavaScript literal.
inline std::string to_javascript(const nlohmann::json& value) {
  return value.dump();
}

/// WebDriver's codes, for `send_keys`.
namespace keys {
inline constexpr const char* enter = "\uE007";
inline constexpr const char* escape = "\uE00C";
inline constexpr const char* select_all = "\uE009a\uE000";
}  // namespace keys

}  // namespace pgreshard::test
