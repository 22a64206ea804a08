#include "core/config/pooler_options.hpp"

#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include "tests/support/harness.hpp"

namespace pgreshard::test {

TEST_CASE("PgBouncer options survive formatting and parsing") {
  rc::prop("whatever quotes, spaces and backslashes their values hold", [] {
    const auto value = rc::gen::nonEmpty(
        rc::gen::container<std::string>(rc::gen::elementOf(std::string("a ='\\\";%"))));
    const PoolerOptions options{{"connect_query", *value}, {"timezone", *value}};
    RC_ASSERT(parse_pooler_options(format_pooler_options(options)) == options);
  });
  CHECK(parse_pooler_options("a = 1  b='x y'") == PoolerOptions{{"a", "1"}, {"b", "x y"}});
  for (const char* text : {"a", "a=", "a=''", "a='x", "a=1\n[pgbouncer]", "a='x\ny'"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_pooler_options(text));
  }
}

}  // namespace pgreshard::test
