#pragma once

#include <regex>

#include "tests/dashboard/browser.hpp"

// What the tests of the dashboard and of the metrics share.
namespace pgreshard::test {

/// A command that listens on `listen_address`, and the URL that it prints.
struct HttpService {
  HttpService(const Fleet& fleet, const std::string& command,
              const std::string& listen_address = "127.0.0.1:0")
      : process(fleet.start({command, "--listen", listen_address})) {
    REQUIRE(wait_until([&] {
      const std::string output = process.out() + process.err();
      std::smatch match;
      std::regex_search(output, match, std::regex(R"(http://([\d.:]+)/)"));
      url = match.str();
      address = match.str(1);
      return !url.empty();
    }));
  }

  /// Waits for a line of /metrics that starts with `prefix`, and returns the page after promtool
  /// has checked it.
  std::string wait_for_metric(const std::string& prefix) const {
    std::string page;
    const bool has_appeared = wait_until([&] {
      page = fetch(url + "metrics");
      return page.contains('\n' + prefix);
    });
    INFO(prefix << " in\n" << page);
    REQUIRE(has_appeared);
    run_checked({.command = {"bash", "-c", R"(promtool check metrics <<<"$0")", page}});
    return page;
  }

  Process process;
  std::string url;
  std::string address;
};

inline constexpr const char* status_selector = "[role=status]";

inline void search_tenant(const Browser& page, const std::string& name) {
  page.send_keys("input", keys::select_all + name + keys::enter);
}

/// Waits until the first element that matches `selector` is dimmed, or is not.
inline void wait_for_dimming(const Browser& page, const std::string& selector, bool is_dimmed) {
  page.wait_for_condition(
      fmt::format(R"({} === [...document.querySelectorAll('*')].some((element) =>
      element.contains(document.querySelector({})) && getComputedStyle(element).opacity < 1))",
                  is_dimmed, to_javascript(selector)));
}

/// At 360 px nothing overflows, and no time and no word of up to 20 characters spans two lines.
inline void check_narrow_layout(const Browser& page) {
  page.set_viewport_width(360);
  CHECK(page.evaluate("document.documentElement.scrollWidth <= innerWidth") == true);
  const auto broken_words = page.evaluate(R"((() => {
    const broken = [];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      for (const match of node.data.matchAll(/\d{4}-\d\d-\d\d.\d\d:\d\d:\d\d|\w+/g)) {
        const range = new Range();
        range.setStart(node, match.index);
        range.setEnd(node, match.index + match[0].length);
        const lines = new Set([...range.getClientRects()].map((rectangle) => rectangle.top));
        if (match[0].length <= 20 && lines.size > 1) broken.push(match[0]);
      }
    }
    return broken;
  })())");
  CHECK(broken_words.dump() == "[]");
  page.set_viewport_width(1280);
}

}  // namespace pgreshard::test
