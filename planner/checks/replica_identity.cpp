#include <fmt/format.h>

#include <algorithm>

#include "planner/check_context.hpp"
#include "planner/sql/restricting_publications.hpp"

// Once a table is published, the application's UPDATE and DELETE fail unless it has an identity.
namespace pgreshard {
namespace {

constexpr int kRefusesGeneratedIdentity = 180000;

bool does_identity_cover_key(const Leaf& leaf, const Table& table) {
  return leaf.replica_identity == 'f' ||
         (!table.key.empty() && std::is_permutation(leaf.identity.begin(), leaf.identity.end(),
                                                    table.key.begin(), table.key.end()));
}

// The application's UPDATE and DELETE also fail if a publication's column list omits a column of
// the identity, which rules out FULL, or if its row filter uses another one. `change` gives the
// table a key as its identity, and `make_full` sets FULL.
std::string get_identity_remedy(Session& shard, const Table& table, std::string_view change,
                                const std::string& make_full) {
  const Rows publications =
      shard.query(std::string(sql::restricting_publications), {std::to_string(table.oid)});
  if (publications.empty()) {
    return fmt::format("{}, or:{}", change, make_full);
  }
  const Row publication = publications.front();
  if (publication.boolean(1)) {
    return fmt::format(
        "{}, after making sure that the column list of the publication {} has the key's columns "
        "and "
        "that a row filter uses no others; with a column list, REPLICA IDENTITY FULL makes UPDATE "
        "fail",
        change, publication.view(0));
  }
  return fmt::format("to keep the row filter of the publication {} valid:{}", publication.view(0),
                     make_full);
}

void check_identity_of(const CheckContext& context, const InspectedShard& shard, const Table& table,
                       Findings& findings) {
  const std::string object = fmt::format("{} on {}", table.name.display(), shard.name());
  std::string make_full;
  bool any_full = false;
  bool any_other = false;  // install replaces no identity that someone chose
  for (const Leaf& leaf : table.leaves) {
    any_full = any_full || leaf.replica_identity == 'f';
    if (leaf.logged && !does_identity_cover_key(leaf, table)) {
      any_other = any_other || !leaf.identity.empty();
      make_full += fmt::format(" ALTER TABLE {} REPLICA IDENTITY FULL;", leaf.name.display());
    }
  }
  if (!make_full.empty() && table.key.empty()) {
    findings.error("no-key", object,
                   "has no primary key or unique index that can be its replica identity (one that "
                   "is not deferrable or partial, on NOT NULL columns that are not generated)",
                   get_identity_remedy(*shard.session, table, "add a primary key", make_full));
  } else if (any_other) {
    findings.error(
        "not-the-key", object,
        fmt::format("has a replica identity other than its key ({})",
                    format_column_list(table.key)),
        get_identity_remedy(*shard.session, table,
                            "use the key's index as the identity, in every partition", make_full));
  } else if (!make_full.empty() && context.phase != CheckPhase::install) {
    findings.add(
        shard.installed ? Problem::Severity::error : Problem::Severity::note, object,
        fmt::format("its key ({}) is not yet its replica identity", format_column_list(table.key)),
        "`pgreshard install` sets it");
  }
  if (any_full && table.stored_columns().size() != table.columns.size() &&
      shard.session->server_version() >= kRefusesGeneratedIdentity) {
    findings.error("generated-columns", object,
                   "has generated columns and REPLICA IDENTITY FULL; PostgreSQL 18 refuses to "
                   "update such a table while it is published",
                   "add a primary key, and set REPLICA IDENTITY DEFAULT");
  }
}

void check_replica_identities(const CheckContext& context, Findings& findings) {
  for (const InspectedShard& shard : context.shards) {
    for (const ClassifiedTable& table : shard.classification.sharding_schema->tables) {
      if (is_streamed(table)) {
        check_identity_of(context, shard, table, findings);
      }
    }
  }
}

const RegisterCheck kReplicaIdentity("replica-identity", check_replica_identities);

}  // namespace
}  // namespace pgreshard
