#pragma once

#include <string>

#include "core/config/config.hpp"

namespace pgreshard {

// A worker's periodic job: notices a migration that was run by hand. For one thread at a time.
class SchemaMonitor {
 public:
  // Runs reconcile_schema() and logs its result, unless no shard's catalog has changed since the
  // last time.
  void check_shards(const Config& config);

 private:
  std::string catalog_versions_;
  std::string reported_problems_;
};

}  // namespace pgreshard
