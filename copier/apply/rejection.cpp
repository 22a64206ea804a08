#include "copier/apply/rejection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "copier/backfill/row_transfer.hpp"
#include "core/ownership/row_constraints.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/bisect.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

bool is_encoding_error(const SqlError& error) {
  return error.is("22021") || error.is("22P05");
}

// The server's error does not identify the row, so this searches for the first that fails to
// convert.
std::string find_untranslatable_row(const StreamConfig& stream_config, const Table& table,
                                    const std::string& condition) {
  const std::string encoding =
      Session(stream_config.destination).run("SHOW server_encoding").front().text(0);
  Session source(stream_config.source, stream_config.session_options());
  const std::string rows = fmt::format("{} ORDER BY t.tableoid, t.ctid",
                                       build_select_sql(table, table.stored_columns(), condition));
  const auto converts_through = [&](std::int64_t index) {
    try {
      source.run(fmt::format("SELECT count(convert_to(ROW(r.*)::text, {})) FROM ({} LIMIT {}) r",
                             quote_literal(encoding), rows, index + 1));
      return true;
    } catch (const SqlError& error) {
      if (!is_encoding_error(error)) {
        throw;
      }
      return false;
    }
  };
  const auto indexes = std::views::iota(
      std::int64_t{0},
      source.run(fmt::format("SELECT count(*) FROM ({}) r", rows)).front().integer(0));
  const auto first = std::ranges::partition_point(indexes, converts_through);
  if (table.key.empty() || first == indexes.end()) {
    return "a row";
  }
  const Rows key = source.run(fmt::format("SELECT {} FROM ({} OFFSET {} LIMIT 1) r",
                                          format_column_list(table.key), rows, *first));
  return "the row " + describe(table.key, key.front().values());
}

// On new sessions, since a COPY that fails leaves the source's in the middle of its own.
void try_writing_rows(const StreamConfig& stream_config, const Scope& scope,
                      const ClassifiedTable& table, const std::string& condition) {
  Session source(stream_config.source, stream_config.session_options());
  Session destination(stream_config.destination, stream_config.session_options());
  destination.run(kWriterSetup);
  const Transaction never_committed(
      destination, build_begin_write_sql(stream_config.token, "rehearsal", scope.tenants()));
  const std::string rows = all_of({scope.selects(table, "t"), condition});
  diagnose_rejected_row(
      stream_config, table, [&] { return std::string(rows); },
      [&] {
        destination.run(build_delete_sql(table, rows));
        copy_rows(source, destination, table, rows);
      });
}

}  // namespace

void diagnose_rejected_row(const StreamConfig& stream_config, const Table& table,
                           const std::function<std::string()>& condition,
                           const std::function<void()>& write) {
  try {
    write();
  } catch (const SqlError& error) {
    if (is_encoding_error(error)) {
      throw RejectedRows(
          Problem{"encoding", table.name.display(),
                  fmt::format("{} holds text that {} cannot store ({})",
                              find_untranslatable_row(stream_config, table, condition()),
                              stream_config.destination.name, error.what()),
                  "correct that row or use a destination with a wider encoding, then run "
                  "the command again"},
          table.name, condition());
    }
    if (is_row_constraint_error(error)) {
      Session source(stream_config.source, stream_config.session_options());
      Session destination(stream_config.destination, stream_config.session_options());
      if (auto problem = diagnose_rejection(source, destination, table, condition(), error)) {
        throw RejectedRows(std::move(*problem), table.name, condition());
      }
    }
    const bool collides = error.is(sqlstate::kUniqueViolation) || error.is("23P01");
    if (!collides && !error.is(sqlstate::kIntegrityViolation)) {
      throw;
    }
    // The detail of other violations is the whole row.
    throw RejectedRows(
        Problem{
            "conflict", table.name.display(),
            fmt::format("{}. {}", error.what(), collides ? error.fields().detail : ""),
            collides
                ? "no row was overwritten; change one of the two rows and run the command again, "
                  "or run `pgreshard abort`"
                : "give the destination the constraints and partitions that these rows need, and "
                  "run the command again"},
        table.name, condition());
  }
}

void explain_constraint_errors(Session& source, Session& destination, const Table& table,
                               const std::string& condition, const std::function<void()>& write) {
  try {
    write();
  } catch (const SqlError& error) {
    if (is_row_constraint_error(error)) {
      source.rollback();
      destination.rollback();
      if (auto problem = diagnose_rejection(source, destination, table, condition, error)) {
        throw PreconditionError(std::move(*problem));
      }
    }
    throw;
  }
}

std::map<TenantId, Problem> find_rejected_tenants(const StreamConfig& stream_config,
                                                  const Scope& scope,
                                                  const RejectedRows& rejected) {
  const ClassifiedTable* table = scope.sharding_schema().find(rejected.table());
  if (table == nullptr) {
    return {};
  }
  std::map<TenantId, Problem> found;
  bisect(scope.tenants(), [&](const Tenants& tenants) {
    try {
      try_writing_rows(stream_config, scope.with_tenants(tenants), *table, rejected.condition());
      return false;
    } catch (const RejectedRows& error) {
      if (tenants.size() == 1) {
        found.emplace(tenants.front(), error.problems().front());
      }
      return true;
    }
  });
  return found;
}

}  // namespace pgreshard
