#pragma once

#include <atomic>
#include <list>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/fleet.hpp"

namespace pgreshard::test {

/// Creates the ledger's tables, and gives `entries` entries to each of the tenants 1 to `tenants`.
std::string make_ledger_schema(int tenants = 3, int entries = 200);
inline const std::vector<std::string> ledger_tables{"accounts", "entries", "drafts"};

inline constexpr const char* read_committed = "READ COMMITTED";
inline constexpr const char* repeatable_read = "REPEATABLE READ";
inline constexpr const char* serializable = "SERIALIZABLE";

struct LedgerPlan {
  int tenant = 1;
  /// One writer for each. A bystander uses READ COMMITTED alone, at which no error is normal.
  std::vector<std::string> isolations = {read_committed, repeatable_read, serializable};
  /// Connects here, to a pooler for example, instead of to home.
  std::string url;
};

/// An application that keeps writing for one tenant, and remembers what was acknowledged. Each
/// transaction inserts, updates and deletes. It follows RS001 and tries again after any error.
/// A tenant can have only one Ledger in a test.
class Ledger {
 public:
  explicit Ledger(const Fleet& fleet, const LedgerPlan& plan = {});

  /// Returns once every writer has had `count` more transactions acknowledged.
  void wait_for_writes(int count = 5) const;
  void stop();

  /// Stops, and fails the test unless `owner` holds each acknowledged write exactly once, nothing
  /// that was refused, and balances that agree.
  void require_intact(const Database& owner);
  /// Stops, and counts the errors by SQLSTATE.
  std::map<std::string, int> errors();

 private:
  struct Writer {
    int account = 0;
    std::string isolation;
    std::atomic<int> commits;
    std::vector<std::string> acknowledged;
    /// The connection broke before the answer to COMMIT.
    std::vector<std::string> in_doubt;
    std::map<std::string, int> errors;
    std::jthread thread;
  };
  void write(Writer& writer, std::string url, const std::stop_token& stop) const;
  void commit_one(Client& client, Writer& writer, int attempt) const;

  const Fleet& fleet_;
  int tenant_;
  std::list<Writer> writers_;
};

}  // namespace pgreshard::test
