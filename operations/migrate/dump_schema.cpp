#include "operations/migrate/dump_schema.hpp"

#include <fmt/format.h>

#include "core/ownership/schema_reader.hpp"
#include "core/sequences/tenant_sequences.hpp"
#include "operations/install/schema_archive.hpp"
#include "operations/install/uninstall.hpp"
#include "operations/sql/application_entries.hpp"
#include "operations/sql/original_sequences.hpp"

namespace pgreshard {
namespace {

// pg_dump writes the same four lines for a sequence of its own and for that of an identity column.
void restore_sequence_settings(std::string& script, std::string_view name,
                               std::string_view settings) {
  std::size_t definition = script.find(fmt::format("\nCREATE SEQUENCE {}\n", name));
  for (const char* prefix : {"CREATE UNLOGGED SEQUENCE", "    SEQUENCE NAME"}) {
    if (definition == std::string::npos) {
      definition = script.find(fmt::format("\n{} {}\n", prefix, name));
    }
  }
  if (definition != std::string::npos) {
    const std::size_t start = script.find("    START WITH ", definition + name.size());
    script.replace(start, script.find("    CACHE ", start) - start, settings);
  }
}

}  // namespace

std::string dump_application_schema(const Config& config, const Endpoint& shard) {
  Session session(shard, {"pgreshard dump-schema"});
  Problems dependents;
  find_dependents(session, dependents);
  refuse_on_errors(dependents);
  SchemaArchive archive(shard, session, config.tenancy,
                        session.run("SHOW client_encoding").front().text(0));
  const TenantSequencePatterns per_tenant = format_tenant_sequence_patterns(
      config.sequences, config.sequences.per_tenant.empty()
                            ? "text"
                            : read_sharding_schema(session, config)->tenant_type);
  archive.filter_entries([&](const std::string& entries) {
    return session
        .query(std::string(sql::application_entries),
               {entries, per_tenant.schemas, per_tenant.expressions})
        .front()
        .text(0);
  });
  std::string script = archive.read_script({"--no-owner", "--no-privileges"});
  if (session.run("SELECT to_regclass('pgreshard.sequence_records')").front().is_null(0)) {
    return script;
  }
  for (const Row row : session.run(std::string(sql::original_sequences))) {
    restore_sequence_settings(script, row.view(0), row.view(1));
  }
  return script;
}

}  // namespace pgreshard
