#pragma once

#include <string>

#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Rolls back unless committed.
class Transaction {
 public:
  // `begin` may carry further statements, to save round trips.
  explicit Transaction(Session& session, const std::string& begin = "BEGIN");
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  // Runs `last_statements`, if any, in the same message.
  void commit(const std::string& last_statements = {});

 private:
  Session* session_;
};

}  // namespace pgreshard
