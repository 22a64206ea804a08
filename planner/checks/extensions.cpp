#include <fmt/format.h>

#include "core/postgres/connection/transaction.hpp"
#include "planner/check_context.hpp"
#include "planner/sql/application_extensions.hpp"
#include "planner/sql/missing_extensions.hpp"

namespace pgreshard {
namespace {

// Returns the server's error, if any. In the open transaction, so that a later extension finds
// those that it requires.
std::optional<std::string> try_create_extension(Session& shard, const std::string& statements) {
  try {
    shard.run("SAVEPOINT extension; " + statements);
    return std::nullopt;
  } catch (const SqlError& error) {
    if (error.is_retryable()) {
      throw;
    }
    shard.run("ROLLBACK TO extension");
    return error.what();
  }
}

// Install creates home's extensions on an empty shard. This tries it and rolls back, because
// managed services let ordinary roles create more than the trusted ones.
void check_extensions(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    if (!shard.empty() || context.phase == CheckPhase::move) {
      continue;
    }
    Session& session = *shard.session;
    const Rows extensions = context.origin().session->run(std::string(sql::application_extensions));
    std::vector<std::pair<std::string, Rows>> missing;
    for (const Row extension : extensions) {
      Rows found = session.query(
          std::string(sql::missing_extensions),
          {extension.text(0), extension.text(1), extension.text(2), extension.text(3)});
      if (!found.empty()) {
        missing.emplace_back(extension.text(0), std::move(found));
      }
    }
    if (missing.empty()) {
      continue;
    }
    const Transaction trial(session, "BEGIN READ WRITE");
    for (const auto& [name, found] : missing) {
      const Row row = found.front();
      const std::string trial_schema = row.is_null(1) ? "" : row.text(2);
      if (const auto error = try_create_extension(session, trial_schema + row.text(3))) {
        findings.error(
            shard.name(),
            fmt::format("lacks the extension {}, and cannot create it ({})", name, *error),
            fmt::format("{}as an administrator run on {}: {}{}",
                        row.boolean(0) ? "" : "install its package on the server, and ",
                        shard.name(), row.view(1), row.view(3)));
      }
    }
  }
}

const RegisterCheck kExtensions("extensions", check_extensions);

}  // namespace
}  // namespace pgreshard
