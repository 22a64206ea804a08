#include "operations/install/install_schema.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/util/sql_text.hpp"
#include "operations/install/schema_archive.hpp"
#include "operations/sql/application_tables.hpp"
#include "operations/sql/dump_properties.hpp"
#include "operations/sql/restorable_entries.hpp"
#include "operations/sql/restore_adjustments.hpp"
#include "operations/sql/unpinned_functions.hpp"

namespace pgreshard {
namespace {

// `adjustments` is a result of restore_adjustments.sql.
std::string adjust_script(std::string script, const Rows& adjustments) {
  for (const Row row : adjustments) {
    if (row.view(0) == "version") {
      boost::replace_first(script, row.view(1), row.view(2));
      continue;
    }
    // pg_restore puts the statement on a line of its own, between empty lines.
    const std::string ending = row.text(1) + "\n\n";
    for (auto at = script.find(ending); at != std::string::npos; at = script.find(ending, at + 1)) {
      const std::size_t start = script.rfind('\n', at) - 1;
      if (std::string_view(script).substr(start).starts_with("\n\nALTER ")) {
        script.erase(start, at + row.view(1).size() - start);
        at = start;
      }
    }
  }
  return script;
}

// pg_dump qualifies its names for an empty search path, under which they cannot bind to an
// overload. So `search_path` is used only if the body of a function needs it.
void restore_schema(Session& shard, const std::string& pre_data, const std::string& post_data,
                    const std::string& search_path) {
  std::optional<Transaction> transaction;
  if (!shard.in_transaction()) {
    transaction.emplace(shard);
  }
  try {
    shard.run(fmt::format("SAVEPOINT restore; {}\n;{}", pre_data, post_data));
  } catch (const FunctionLookupError&) {
    const auto replace_path = [&](const std::string& script) {
      return boost::replace_first_copy(script,
                                       "SELECT pg_catalog.set_config('search_path', '', false)",
                                       "SET search_path = " + search_path);
    };
    shard.run("ROLLBACK TO restore;" + replace_path(pre_data));
    run_index_statements(shard, replace_path(post_data), search_path);
  }
  if (transaction) {
    transaction->commit();
  }
}

}  // namespace

bool has_application_tables(Session& shard, const TenancyConfig& tenancy) {
  for (const Row row : shard.run(std::string(sql::application_tables))) {
    if (!tenancy.is_ignored({row.text(0), row.text(1)})) {
      return true;
    }
  }
  return false;
}

void copy_schema(const Config& config, Session& shard) {
  const Endpoint& home = config.default_home();
  // The Session also refuses a connection pooler before pg_dump sets anything through it.
  Session home_session(home);
  const std::string search_path = format_search_path(home_session.get_application_schemas());
  SchemaArchive archive(home, home_session, config.tenancy,
                        shard.run("SHOW client_encoding").front().text(0));
  const Rows home_properties = query_catalog(home_session, sql::dump_properties);
  const Row properties = home_properties.front();
  const Rows adjustments =
      shard.query(std::string(sql::restore_adjustments),
                  {properties.text(0), properties.text(1), properties.text(2), properties.text(3)});
  archive.filter_entries([&](const std::string& entries) {
    return shard.query(std::string(sql::restorable_entries), {entries, properties.text(4)})
        .front()
        .text(0);
  });
  const auto read_section = [&](const std::string& section) {
    return adjust_script(archive.read_script({"--section=" + section}), adjustments);
  };
  try {
    restore_schema(shard, read_section("pre-data"), read_section("post-data"), search_path);
  } catch (const SqlError& error) {
    throw PreconditionError(
        Problem{"schema", "shard " + shard.name(),
                fmt::format("cannot take the schema of {} ({})", home.name, error.what()),
                "have an administrator correct that, or load home's schema there (`pgreshard "
                "dump-schema` prints it); then run `pgreshard install` again"});
  }
  shard.reset_settings();
}

void run_index_statements(Session& shard, const std::string& statements,
                          const std::string& search_path) {
  constexpr int kFirstRestrictingVersion = 170000;
  std::string pin_statements;
  std::string unpin_statements;
  if (shard.server_version() >= kFirstRestrictingVersion) {
    for (const Row row : query_catalog(shard, sql::unpinned_functions)) {
      pin_statements +=
          fmt::format("ALTER FUNCTION {} SET search_path = {};\n", row.view(0), search_path);
      unpin_statements += fmt::format("ALTER FUNCTION {} RESET search_path;\n", row.view(0));
    }
  }
  shard.run(fmt::format("{}{}\n;{}", pin_statements, statements, unpin_statements));
}

}  // namespace pgreshard
