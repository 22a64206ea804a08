#pragma once

#include "tests/support/harness.hpp"

// What the tests of a move share: the ledger's three tenants, of which the first moves to s1.
namespace pgreshard::test {

/// With chunks so small that `entries` takes many. `move_keys` are further keys of `move`.
struct InstalledLedger : InstalledFleet {
  explicit InstalledLedger(const std::string& move_keys = "")
      : InstalledFleet(
            {.schema = make_ledger_schema(3, 2000),
             .config = fmt::format("tenant: {{column: tenant_id}}\nmove: {{chunk_size: 64kB, {}}}",
                                   move_keys)}) {}

  /// The stage of the latest move.
  [[nodiscard]] std::string stage() const {
    const auto moves = json({"status"}).at("moves");
    REQUIRE_FALSE(moves.empty());
    const auto id = [](const nlohmann::json& move) { return move.at("id").get<int>(); };
    return std::ranges::max_element(moves, {}, id)->at("stage");
  }

  [[nodiscard]] std::string owner(const std::string& tenant = "1") const {
    return json({"route", tenant}).at("write");
  }

  /// Over all tables.
  [[nodiscard]] std::int64_t read_rows_on(const std::string& shard,
                                          const std::string& where = "tenant_id = 1") const {
    std::int64_t rows = 0;
    for (const auto& table : ledger_tables) rows += (*this)[shard].count(table, where);
    return rows;
  }

  /// The SQLSTATE that the application gets for a write of tenant 1, which is rolled back.
  [[nodiscard]] std::string try_write(const std::string& shard) const {
    return (*this)[shard].app().sqlstate(
        "BEGIN; INSERT INTO drafts (tenant_id, account) VALUES (1, 0); ROLLBACK");
  }

  void require_same_copies(const std::string& where = "tenant_id = 1") const {
    require_same_rows((*this)["main"], (*this)["s1"], ledger_tables, where);
  }

  [[nodiscard]] std::vector<std::string> indexes(const std::string& shard) const {
    return (*this)[shard].admin().column(
        "SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class c ON c.oid = indrelid "
        "WHERE relnamespace = 'public'::regnamespace AND indisvalid ORDER BY 1");
  }
};

inline Arguments move_first(const Arguments& more = {}) {
  Arguments arguments{"move", "1", "--to", "s1"};
  arguments.append_range(more);
  return arguments;
}

/// A write of tenant 1 that keeps its accounts balanced.
inline std::string insert_entry(const std::string& token) {
  return fmt::format(
      "UPDATE accounts SET balance = balance + 1 WHERE tenant_id = 1 AND id = 0;"
      "INSERT INTO entries (tenant_id, account, token) VALUES (1, 0, {})",
      literal(token));
}

inline void require_exit(Process& process, int code) {
  const Outcome outcome = process.wait();
  INFO(outcome);
  REQUIRE(outcome.code == code);
}

}  // namespace pgreshard::test
