#include "planner/init/frameworks.hpp"

#include <algorithm>
#include <initializer_list>

#include "core/ownership/classification/classification.hpp"
#include "core/ownership/classification/owner_paths.hpp"
#include "planner/init/inflection.hpp"

namespace pgreshard {
namespace {

using NameList = std::initializer_list<std::string_view>;

bool has_name(const Table& table, NameList names) {
  return std::ranges::contains(names, to_snake_case(table.name.name));
}

// Whether the last words of the table's name are one of `names`.
bool has_name_suffix(const Table& table, NameList names) {
  const std::string words = "_" + to_snake_case(table.name.name);
  return std::ranges::any_of(
      names, [&](std::string_view name) { return words.ends_with("_" + std::string(name)); });
}

bool has_any_word(const std::string& name, NameList expected) {
  const std::string words = "_" + to_snake_case(name) + "_";
  return std::ranges::any_of(expected, [&](std::string_view word) {
    return words.contains("_" + std::string(word) + "_");
  });
}

bool has_all_columns(const Table& table, NameList names) {
  return std::ranges::all_of(
      names, [&](std::string_view name) { return table.find_column(name) != nullptr; });
}

bool has_column_with_word(const Table& table, NameList words) {
  return std::ranges::any_of(
      table.columns, [&](const Column& column) { return has_any_word(column.name, words); });
}

DraftedRule make_role_rule(const Table& table, TableRole role, std::string reason) {
  return {{{table.name}, role}, std::move(reason)};
}

}  // namespace

std::optional<DraftedRule> find_framework_rule(const Table& table) {
  if (is_django_content_types(table)) {
    return make_role_rule(table, TableRole::reference,
                          "Django's content types, whose ids must be the same on every shard");
  }
  if (has_name(table, {"auth_user", "auth_group", "auth_permission", "auth_group_permissions",
                       "auth_user_groups", "auth_user_user_permissions", "authtoken_token",
                       "django_site"})) {
    return make_role_rule(table, TableRole::reference,
                          "Django's users, permissions or sites, which all tenants share");
  }
  if (has_name(table, {"django_session"})) {
    return make_role_rule(table, TableRole::local,
                          "Django's sessions: read and write them on home");
  }
  if (has_name(table, {"django_admin_log"})) {
    return make_role_rule(table, TableRole::local,
                          "Django's admin log, which is written on the shard of the edited row");
  }
  return std::nullopt;
}

bool looks_like_migration_ledger(const Table& table) {
  return has_name_suffix(table, {"migrations"}) ||
         has_name(table, {"ar_internal_metadata", "alembic_version", "flyway_schema_history",
                          "schema_version", "databasechangelog", "goose_db_version",
                          "sequelize_meta", "databasechangeloglock", "knex_migrations_lock",
                          "migration_versions", "__efmigrations_history"});
}

std::optional<DraftedRule> find_rule_by_name(const Table& table) {
  if (looks_like_migration_ledger(table)) {
    return make_role_rule(table, TableRole::seed,
                          "looks like a ledger of migrations, which each shard needs");
  }
  const std::string name = to_snake_case(table.name.name);
  if (name.starts_with("good_job") || name.starts_with("solid_") ||
      has_name(table, {"jobs", "delayed_jobs", "failed_jobs", "que_jobs", "oban_jobs", "oban_peers",
                       "sessions", "cache"})) {
    return make_role_rule(table, TableRole::local, "looks like a queue, a cache or sessions");
  }
  return std::nullopt;
}

bool is_active_storage_blobs(const Table& table) {
  return has_name_suffix(table, {"active_storage_blobs"}) &&
         has_all_columns(table, {"key", "filename", "byte_size"});
}

bool is_active_storage_variants(const Table& table) {
  return has_name_suffix(table, {"active_storage_variant_records"}) &&
         has_all_columns(table, {"blob_id", "variation_digest"});
}

bool is_django_content_types(const Table& table) {
  return has_name(table, {"django_content_type"}) &&
         has_all_columns(table, {"id", "app_label", "model"});
}

bool is_change_history(const Table& table) {
  return has_all_columns(table, {"item_type", "item_id", "event", "whodunnit"}) ||
         has_all_columns(table, {"auditable_type", "auditable_id", "audited_changes"});
}

bool looks_like_users(const Table& table) {
  return has_name(table, {"users", "user"}) ||
         (has_column_with_word(table, {"password", "passwd"}) &&
          (has_name_suffix(table, {"users", "user", "people", "identities"}) ||
           has_column_with_word(table, {"email", "login"})));
}

bool looks_like_lookup(const Table& table) {
  const Column* key = find_single_primary_key(table);
  return (key != nullptr && key->default_expression.empty() &&
          (get_tenant_type(*key) == "text" || key->base_type == "bpchar") &&
          !has_any_word(key->name, {"id", "uuid", "hash", "digest", "key", "token", "sha256"})) ||
         has_name_suffix(table, {"countries", "country", "currencies", "currency", "languages",
                                 "language", "locales", "time_zones", "timezones", "plans", "plan",
                                 "permissions", "statuses", "types", "units"});
}

bool looks_like_log(const Table& table) {
  return is_change_history(table) ||
         has_name_suffix(table, {"log", "logs", "events", "audits", "visits", "jobs", "sessions"});
}

bool looks_like_login_or_token(const Table& table, const Index& index) {
  // Active Storage draws a blob's key at random, and finds a blob by its id.
  if (is_active_storage_blobs(table)) {
    return false;
  }
  return looks_like_users(table) ||
         has_name_suffix(table,
                         {"tokens", "token", "keys", "sessions", "credentials", "identities"}) ||
         std::ranges::any_of(index.inputs, [](const std::string& column) {
           return has_any_word(column, {"email", "login", "username", "handle", "phone", "uid",
                                        "token", "secret", "key", "apikey", "digest", "jti", "code",
                                        "slug", "subdomain", "domain", "host", "hostname"});
         });
}

}  // namespace pgreshard
