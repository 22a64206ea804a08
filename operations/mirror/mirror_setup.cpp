#include "operations/mirror/mirror_setup.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "copier/decode/stream.hpp"
#include "copier/sql/shard1_copies.hpp"
#include "copier/sql/shard2_copy_repairs.hpp"
#include "copier/sql/shard2_shared_row_copies.hpp"
#include "core/directory/moves/lease.hpp"
#include "core/ownership/schema_reader.hpp"
#include "core/postgres/catalog.hpp"
#include "core/postgres/connection/connection_string.hpp"
#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "core/postgres/schema_privileges.hpp"
#include "core/util/sql_text.hpp"
#include "cutover/fence/guards.hpp"
#include "mover/lease/leased_move.hpp"
#include "operations/install/install_schema.hpp"
#include "operations/mirror/mirror_sources.hpp"
#include "operations/reference/shared_tables.hpp"
#include "operations/sql/loosen_index.hpp"
#include "operations/sql/mirror1_splits.hpp"
#include "operations/sql/mirror1_state.hpp"
#include "operations/sql/mirror_triggers.hpp"
#include "planner/ddl_observers.hpp"
#include "planner/per_shard_constraints.hpp"
#include "planner/preflight.hpp"

namespace pgreshard {
namespace {

struct MirrorIdentity {
  std::string fleet;
  std::string id;
};

std::optional<MirrorIdentity> read_mirror_identity(Session& database) {
  if (database.run("SELECT to_regclass('pgreshard.this_mirror')").front().is_null(0)) {
    return std::nullopt;
  }
  const Rows rows = database.run("SELECT fleet, id FROM pgreshard.this_mirror");
  return MirrorIdentity{rows.front().text(0), rows.front().text(1)};
}

[[noreturn]] void refuse_mirror(const std::string& cause, const std::string& remedy) {
  throw PreconditionError(
      Problem{"mirror.wrong-database", "the database given for the mirror", cause, remedy});
}

[[noreturn]] void refuse_second_mirror() {
  refuse_mirror("is not the mirror that this fleet already has",
                "correct the URL, or run `pgreshard mirror --stop` first");
}

void require_empty_database(Session& database, const TenancyConfig& tenancy) {
  if (has_application_tables(database, tenancy) ||
      !database.run("SELECT to_regnamespace('pgreshard')").front().is_null(0)) {
    refuse_mirror("is not empty, and has never been a mirror of this fleet",
                  "create an empty database for it");
  }
}

void require_mirror_rights(Session& database) {
  const Rows rights = database.run(
      "SELECT quote_ident(current_user), quote_ident(current_database()), "
      "has_database_privilege(current_database(), 'CREATE')");
  const Row role = rights.front();
  if (!role.boolean(2)) {
    refuse_mirror("does not let our role create schemas",
                  fmt::format("GRANT CREATE ON DATABASE {} TO {};", role.view(1), role.view(0)));
  }
  if (!can_disable_triggers(database)) {
    refuse_mirror(
        "does not let our role set session_replication_role",
        fmt::format("GRANT SET ON PARAMETER session_replication_role TO {};", role.view(0)));
  }
}

void require_no_ddl_observers(Session& database, const AcceptConfig& accept) {
  Problems problems = check_publications(database, accept);
  problems.append_range(check_event_triggers(database, accept));
  refuse_on_errors(problems);
}

bool is_referenced(const ShardingSchema& sharding_schema, const PerShardConstraint& constraint) {
  return std::ranges::any_of(sharding_schema.tables, [&](const ClassifiedTable& table) {
    return std::ranges::any_of(table.foreign_keys, [&](const ForeignKey& key) {
      return key.target == constraint.table->name &&
             std::ranges::is_permutation(key.target_columns, constraint.index->columns);
    });
  });
}

std::vector<PerShardConstraint> find_constraints_to_relax(const Config& config, Session& home,
                                                          const ShardingSchema& sharding_schema) {
  auto constraints = find_per_shard_constraints(home, sharding_schema, config.sequences);
  // A referenced row is copied once, and looked up by its key or by a foreign key.
  std::erase_if(constraints, [&](const PerShardConstraint& each) {
    return each.table->role != TableRole::tenant &&
           (each.index->columns == each.table->key || is_referenced(sharding_schema, each));
  });
  Problems problems;
  for (const ClassifiedTable& child : sharding_schema.tables) {
    for (const OwnerPath& path : child.paths) {
      for (const auto& [table, index] : constraints) {
        if (table == &sharding_schema.tables[path.parent] &&
            std::ranges::is_permutation(index->columns, path.parent_columns)) {
          problems.push_back({"mirror.ambiguous-path", child.name.display(),
                              fmt::format("finds its tenant through {}, which holds on each shard "
                                          "only, so on a mirror its rows could have two",
                                          format_display_name(index->name)),
                              "add the tenant to that key and to the join"});
        }
      }
    }
  }
  refuse_on_errors(problems);
  return constraints;
}

void create_mirror_schema(const Config& config, const std::string& fleet, Session& mirror,
                          const std::vector<PerShardConstraint>& loosened) {
  Transaction transaction(mirror);
  copy_schema(config, mirror);
  for (const auto& [table, index] : loosened) {
    for (const Row& row :
         mirror.query(std::string(sql::loosen_index), {table->name.quoted(), index->name})) {
      run_index_statements(mirror, row.text(0),
                           format_search_path(mirror.get_application_schemas()));
    }
  }
  for (const Row& row : mirror.run(std::string(sql::mirror_triggers))) {
    mirror.run(row.text(0));
  }
  mirror.run(fmt::format("CREATE SCHEMA pgreshard; {} {} {} {} {}", sql::shard1_copies,
                         sql::shard2_copy_repairs, sql::shard2_shared_row_copies,
                         sql::mirror1_state, sql::mirror1_splits));
  mirror.query("INSERT INTO pgreshard.this_mirror (fleet) VALUES ($1)", {fleet});
  mirror.run(build_privileges_statement());
  transaction.commit();
}

// With a new id and no stored state, so that the existing rows are compared.
std::string restart_mirror(Directory& directory, Session& mirror) {
  Transaction transaction(mirror);
  mirror.run(
      "TRUNCATE pgreshard.copies, pgreshard.copy_streams, pgreshard.copy_tables, "
      "pgreshard.copy_chunks, pgreshard.stale_keys, pgreshard.copy_repairs");
  reset_sources(directory, mirror);
  const Rows id = mirror.run("UPDATE pgreshard.this_mirror SET id = DEFAULT RETURNING id");
  transaction.commit();
  return id.front().text(0);
}

// Those that have no feed yet, each checked before it is published.
std::vector<std::string> list_new_mirror_sources(const Config& config,
                                                 const std::optional<MirrorRecord>& recorded) {
  std::vector<std::string> shards;
  Problems problems;
  for (const ShardConfig& shard : config.shards) {
    const FeedRecord* feed = recorded ? recorded->find(shard.name) : nullptr;
    if (feed == nullptr) {
      shards.push_back(shard.name);
      problems.append_range(check_source(config, shard.name));
    } else if (feed->is_ending) {
      problems.push_back({"mirror.partly-stopped", "the mirror", "is partly stopped",
                          "run `pgreshard mirror --stop` again, and then start it"});
    }
  }
  refuse_on_errors(problems);
  return shards;
}

void end_feed(const Config& config, Directory& directory, const FeedRecord& feed) {
  const Lease lease(config, feed.move, Lease::AcquireMode::preempt);
  const StreamConfig stream_config = make_stream_config(
      config, directory.installation(), config.shard(feed.shard), {}, lease.get_fencing_token());
  Session source(stream_config.source, stream_config.session_options());
  source.run(build_shard_identity_check(feed.shard, directory.installation().fleet));
  terminate_previous_lease_holders(source, stream_config);
  drop_stream(source, stream_config.stream);
}

}  // namespace

Endpoint resolve_mirror_endpoint(Directory& directory, const std::string& url) {
  const ConnectionOptions given = parse_connection({"the mirror", url});
  if (given.contains("password") || given.contains("sslpassword")) {
    throw UsageError(
        "a password in --to would show in the list of processes; "
        "put it in ~/.pgpass or PGPASSWORD");
  }
  const std::optional<MirrorRecord> recorded = find_mirror(directory);
  if (url.empty() && !recorded) {
    throw UsageError("the fleet has no mirror yet; name an empty database with --to URL");
  }
  return {"the mirror", url.empty() ? recorded->address : url};
}

Actions set_up_mirror(const Config& config, Directory& directory, const Endpoint& mirror,
                      bool dry_run) {
  const std::string& fleet = directory.installation().fleet;
  Session session(mirror, {"pgreshard mirror"});
  if (!find_mirror(directory)) {
    // Serializes two first runs; the second finds the mirror recorded.
    session.run("SELECT pg_advisory_lock(hashtextextended('pgreshard mirror', 0))");
  }
  const std::optional<MirrorIdentity> identity = read_mirror_identity(session);
  std::optional<MirrorRecord> recorded = find_mirror(directory);
  if (recorded && (!identity || identity->id != recorded->id)) {
    refuse_second_mirror();
  }
  if (!identity || identity->fleet != fleet) {
    require_empty_database(session, config.tenancy);
  }
  require_mirror_rights(session);
  if (!identity) {
    require_no_ddl_observers(session, config.accept);
  }
  const std::vector<std::string> shards = list_new_mirror_sources(config, recorded);

  Steps steps(dry_run);
  if (identity &&
      session.run("SELECT to_regclass('pgreshard.shared_row_copies')").front().is_null(0)) {
    steps.apply(session,
                {{"migrate to this release's format", "",
                  fmt::format("{}{}", sql::shard2_shared_row_copies, sql::shard2_copy_repairs)}});
  }
  if (identity && has_outdated_privileges(session)) {
    steps.take({mirror.name, "set the owner and privileges of schema pgreshard"},
               [&] { update_privileges(session); });
  }
  MirrorRecord record{recorded ? recorded->id : "", mirror.connection};
  if (!recorded) {
    Session home(config.default_home());
    const std::shared_ptr<const ShardingSchema> sharding_schema =
        read_sharding_schema(home, config);
    if (!identity) {
      const auto loosened = find_constraints_to_relax(config, home, *sharding_schema);
      for (const auto& [table, index] : loosened) {
        steps.take({mirror.name, fmt::format("allow repeats in {}, which holds on each shard only",
                                             format_display_name(index->name))},
                   [] {});
      }
      steps.take({mirror.name, "copy the schema from " + home.name(),
                  "ACCESS SHARE on every table of " + home.name()},
                 [&] { create_mirror_schema(config, fleet, session, loosened); });
    }
    steps.take({mirror.name, "copy the seed and reference tables, and note where each tenant is"},
               [&] {
                 require_same_columns(session, *sharding_schema, home.name());
                 copy_shared_tables(config, *sharding_schema, config.default_home(), mirror, true);
                 record.id = restart_mirror(directory, session);
               });
  }
  if (!dry_run && !record_mirror(directory, record, shards)) {
    refuse_second_mirror();
  }
  Actions actions = steps.actions();
  for (const ShardConfig& shard : config.shards) {
    const bool is_new = std::ranges::contains(shards, shard.name);
    actions.push_back(
        {shard.name,
         is_new ? "create a publication and a slot, copy the rows that it owns, and follow them"
                : "follow the rows that it owns",
         is_new ? "SHARE UPDATE EXCLUSIVE on the tenant tables, for a moment" : ""});
  }
  return actions;
}

void require_same_columns(Session& mirror, const ShardingSchema& sharding_schema,
                          const std::string& shard) {
  const Catalog catalog = read_catalog(mirror);
  Problems problems;
  const auto lacks = [&](const ClassifiedTable& table, const std::string& what) {
    problems.push_back({"schema-differences.mirror", table.name.display(),
                        fmt::format("{} has {}, and the mirror has not", shard, what),
                        "run the same migration on the mirror"});
  };
  for (const ClassifiedTable& table : sharding_schema.tables) {
    const auto copy = std::ranges::lower_bound(catalog.tables, table.name, {}, &Table::name);
    if (table.role == TableRole::local) {
      continue;
    }
    if (copy == catalog.tables.end() || copy->name != table.name) {
      lacks(table, "this table");
      continue;
    }
    for (const Column& column : table.columns) {
      const Column* other = copy->find_column(column.name);
      if (other == nullptr || other->type != column.type || other->generated != column.generated) {
        lacks(table, fmt::format("column {} {}", format_display_name(column.name), column.type));
      }
    }
  }
  refuse_on_errors(problems);
}

void require_mirror(Session& database, const std::string& id) {
  if (read_mirror_identity(database).value_or(MirrorIdentity{}).id != id) {
    refuse_second_mirror();
  }
}

void stop_mirror(const Config& config, Directory& directory, Steps& steps,
                 const std::string& only_shard) {
  std::vector<FeedRecord> feeds = find_mirror(directory).value_or(MirrorRecord{}).feeds;
  std::erase_if(feeds, [&](const FeedRecord& feed) {
    return !only_shard.empty() && feed.shard != only_shard;
  });
  const std::vector<std::string> configured = config.shard_names();
  std::exception_ptr failure;
  for (const FeedRecord& feed : feeds) {
    const bool is_gone = !std::ranges::contains(configured, feed.shard);
    const std::string stream = format_stream_name(directory.installation(), feed.move);
    try {
      steps.take({feed.shard, is_gone ? "is not configured, so forget the mirror's slot " + stream
                                      : "drop the mirror's slot and publication, " + stream},
                 [&] {
                   begin_ending_feed(directory, feed.move);
                   if (!is_gone) {
                     end_feed(config, directory, feed);
                   }
                   forget_feed(directory, feed.move);
                 });
    } catch (const ConnectionLost&) {
      // A shard that is down must not leave the others with their slots.
      failure = std::current_exception();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace pgreshard
