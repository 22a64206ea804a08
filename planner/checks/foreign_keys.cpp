#include <fmt/format.h>

#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"

// A foreign key must find its target on whichever shard its row ends up.
namespace pgreshard {
namespace {

void check_foreign_key(const ClassifiedTable& table, const ForeignKey& key,
                       const ClassifiedTable& target, Findings& findings) {
  const auto refuse = [&](std::string_view cause, const std::string& reclassify) {
    findings.error(table.name.display(),
                   fmt::format("its foreign key {} points at {}, {}", format_display_name(key.name),
                               target.name.display(), cause),
                   fmt::format("{}, or: ALTER TABLE {} DROP CONSTRAINT {};", reclassify,
                               table.name.display(), format_display_name(key.name)));
  };
  const std::string target_name = format_yaml_scalar(target.name.display());
  const bool copied_everywhere =
      table.role == TableRole::reference || table.role == TableRole::seed;
  if (target.role == TableRole::tenant && table.role != TableRole::tenant) {
    refuse("whose rows move away while its own stay",
           fmt::format("give it to tenants with {{via: {}}}{}", target_name,
                       table.role == TableRole::reference
                           ? fmt::format(", or list {} as reference too", target_name)
                           : ""));
  } else if (copied_everywhere &&
             (target.role == TableRole::local || target.role == TableRole::copy_referenced)) {
    refuse("whose rows are not on every shard", fmt::format("list {} as reference", target_name));
  } else if (target.role == TableRole::local && table.role != TableRole::local) {
    refuse("whose rows are never copied",
           fmt::format("list {} as reference or as {{local: copy_referenced}}", target_name));
  } else if (target.role == TableRole::seed && is_streamed(table)) {
    findings.warning(table.name.display(),
                     fmt::format("its foreign key {} points at {}, which only install copies; a "
                                 "move stops at a row that was added since",
                                 format_display_name(key.name), target.name.display()),
                     fmt::format("list {} as reference", target_name));
  }
}

// An ignored table's rows are neither copied nor deleted, like those of a local one.
void check_ignored_tables(const CheckContext& context, Findings& findings) {
  const IgnoredObjects& ignored = context.origin().catalog.ignored;
  for (const auto& [name, key] : ignored.incoming_keys) {
    if (const ClassifiedTable* table = context.sharding_schema->find(name)) {
      check_foreign_key(*table, key, {Table{.name = key.target}, TableRole::local}, findings);
    }
  }
  for (const Table& table : ignored.relations) {
    for (const ForeignKey& key : table.foreign_keys) {
      if (const ClassifiedTable* target = context.sharding_schema->find(key.target)) {
        check_foreign_key({table, TableRole::local}, key, *target, findings);
      }
    }
  }
}

void check_foreign_keys(const CheckContext& context, Findings& findings) {
  check_ignored_tables(context, findings);
  for (const ClassifiedTable& table : context.sharding_schema->tables) {
    for (const ForeignKey& key : table.foreign_keys) {
      if (const ClassifiedTable* target = context.sharding_schema->find(key.target)) {
        check_foreign_key(table, key, *target, findings);
      }
    }
  }
}

const RegisterCheck kForeignKeys("foreign-keys", check_foreign_keys);

}  // namespace
}  // namespace pgreshard
