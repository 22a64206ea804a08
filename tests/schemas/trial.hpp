#pragma once

#include <string>
#include <vector>

#include "tests/support/harness.hpp"

namespace pgreshard::test {

/// A table, and a condition for the moving tenant's rows that is written without the product.
struct OwnedRows {
  std::string table;
  std::string where = "tenant_id = 1";
  /// How many rows that are not the tenant's s1 is to hold in the end.
  int others_on_destination = 0;
};

inline const std::string by_tenant_id = "tenant: {column: tenant_id}\n";

/// Installs, and takes the tenant as far as replay, so that later writes go through the stream.
void begin_move(const Fleet& fleet, const std::string& tenant = "1");

/// Finishes the move from main to s1 and cleans up. Then s1 must have gained exactly the owned
/// rows, and main must have lost exactly those.
void require_moves(const Fleet& fleet, const std::vector<OwnedRows>& owned,
                   const std::string& tenant = "1");

/// Requires that the command exits 1 with `error_code` and all the `phrases`, and changes neither
/// shard.
void require_refusal(const Fleet& fleet, const Arguments& command, const std::string& error_code,
                     const std::vector<std::string>& phrases);

}  // namespace pgreshard::test
