#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>

#include "tests/support/process.hpp"

namespace {

// Gives the tests of tests/move/kill_test.cpp the tags [#move] and [#move/kill_test].
void tag_by_path() {
  for (const auto& test : Catch::getRegistryHub().getTestCaseRegistry().getAllTests()) {
    const std::string file = test.lineInfo.file;
    const std::string_view root = "tests/";
    std::filesystem::path path = file.substr(file.rfind(root) + root.size());
    auto tags = test.tags;
    tags.push_back("#" + path.parent_path().string());
    tags.push_back("#" + path.replace_extension().string());
    Catch::setTags(const_cast<Catch::TestCase&>(test), tags);
  }
}

}  // namespace

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1", 0);
  unsetenv("PGRESHARD_CONFIG");
  Catch::Session session;
  tag_by_path();
  const int failures = session.run(argc, argv);
  return failures > 0 || pgreshard::test::get_crash_count() > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
