#include "mover/lease/progress.hpp"

#include <catch2/catch.hpp>

namespace pgreshard {

TEST_CASE("progress has a rate only while the work continues, and a pause resets it") {
  MoveProgress published;
  Progress progress([&](const MoveProgress& update) { published = update; });
  const auto has_rate = [&] {
    REQUIRE((published.bytes_per_second > 0) == (published.seconds_left >= 0));
    return published.bytes_per_second > 0;
  };
  progress.advance("copying", 0.1, 100);
  progress.advance("copying", 0.2, 100);
  progress.wait(std::string(kRateLimitReason) + " of 1 MB/s");
  CHECK(has_rate());

  progress.wait("a replica is behind");
  CHECK_FALSE(has_rate());
  progress.wait("");
  CHECK(has_rate());
  progress.set_blocker("pid 7 holds a lock");
  CHECK_FALSE(has_rate());
  progress.set_blocker("");

  progress.wait(kPausedReason);
  CHECK_FALSE(has_rate());
  CHECK(published.fraction == 0.2);
  progress.wait("");
  CHECK_FALSE(has_rate());
  progress.advance("copying", 0.3, 100);
  progress.advance("copying", 0.4, 100);
  CHECK(has_rate());
}

}  // namespace pgreshard
