#pragma once

#include <cstdint>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Whether `session` can sort a table of `table_bytes` within its temp_file_limit, which only a
// superuser may raise. The estimate has a margin of a factor of two.
inline bool fits_temp_file_limit(Session& session, std::int64_t table_bytes) {
  const std::int64_t limit_bytes =
      session.run("SELECT pg_size_bytes(current_setting('temp_file_limit'))").front().integer(0);
  return limit_bytes < 0 || 2 * table_bytes <= limit_bytes;
}

}  // namespace pgreshard
