#include "core/config/config_file.hpp"
#include "core/util/errors.hpp"
#include "tests/fuzz/input.hpp"

// A file is a configuration with a shard, or else a usage error. Any other exception is a fault.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pgreshard;
  try {
    fuzz::require(!read_config(fuzz::as_file(data, size)).shards.empty());
  } catch (const UsageError&) {
    return 0;
  }
  return 0;
}
