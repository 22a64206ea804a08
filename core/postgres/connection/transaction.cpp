#include "core/postgres/connection/transaction.hpp"

namespace pgreshard {

Transaction::Transaction(Session& session, const std::string& begin) : session_(&session) {
  try {
    session.run(begin);
  } catch (...) {
    session.rollback();
    throw;
  }
}

Transaction::~Transaction() {
  if (session_ != nullptr) {
    session_->rollback();
  }
}

void Transaction::commit(const std::string& last_statements) {
  // COMMIT would silently roll back a transaction that has failed; any other statement raises an
  // error.
  session_->run((last_statements.empty() ? "SELECT" : last_statements) + "\n;COMMIT");
  session_ = nullptr;
}

}  // namespace pgreshard
