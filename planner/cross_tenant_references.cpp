#include "planner/cross_tenant_references.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/ownership/classification/owner_paths.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/sql/tenant_links.hpp"

namespace pgreshard {
namespace {

// `check` reads this many rows for each query; a move reads all rows that involve its tenants.
constexpr std::int64_t kRowsSampled = 100'000;
constexpr std::int64_t kWorthAnnouncing = kGigabyte;

bool is_single_owner_guaranteed(const ShardingSchema& sharding_schema, const ClassifiedTable& child,
                                const ForeignKey& key, const ClassifiedTable& parent) {
  for (std::size_t i = 0; i < key.columns.size(); ++i) {
    if (key.columns[i] == child.tenant_column && key.target_columns[i] == parent.tenant_column) {
      return true;
    }
  }
  // Where the key is one of the paths, a second owner shows as a shared row.
  return std::ranges::any_of(child.paths, [&](const OwnerPath& path) {
    return path.parent == sharding_schema.index_of(parent) && path.condition.empty() &&
           is_same_join(key, path.columns, path.parent_columns);
  });
}

bool can_be_shared(const ShardingSchema& sharding_schema, const ClassifiedTable& table) {
  return table.paths.size() > 1 || std::ranges::any_of(table.paths, [&](const OwnerPath& path) {
           return path.has_period ||
                  !is_unique(sharding_schema.tables[path.parent], path.parent_columns);
         });
}

class LinkFinder {
 public:
  // Without a scope it samples. `filter` is a condition on the array `owners`.
  LinkFinder(Session& session, const ShardingSchema& sharding_schema, const Scope* scope,
             std::string filter)
      : session_(session),
        sharding_schema_(sharding_schema),
        scope_(scope),
        filter_(std::move(filter)) {}

  CrossTenantReferences run() {
    for (const ClassifiedTable* table : sharding_schema_.with_role(TableRole::tenant)) {
      // A move's sharding schema may be old, and its sizes with it.
      if (scope_ != nullptr || table->bytes > 0) {
        examine(*table);
      }
    }
    if (!sampled_.empty()) {
      findings_.note(fmt::format("{} on {}", format_name_sample(sampled_), session_.name()),
                     fmt::format("only {} rows of each were searched for references between "
                                 "tenants; a move searches all rows of its tenants",
                                 kRowsSampled));
    }
    return {findings_.problems(), findings_.together()};
  }

  std::vector<Tenants> pairs() {
    pairs_.emplace();
    run();
    return std::move(*pairs_);
  }

 private:
  void examine(const ClassifiedTable& table) {
    std::vector<std::pair<const ForeignKey*, const ClassifiedTable*>> unproven;
    for (const ForeignKey& key : table.foreign_keys) {
      const ClassifiedTable* parent = sharding_schema_.find(key.target);
      if (parent != nullptr && parent->role == TableRole::tenant &&
          !is_single_owner_guaranteed(sharding_schema_, table, key, *parent)) {
        unproven.emplace_back(&key, parent);
      }
    }
    const bool shared = can_be_shared(sharding_schema_, table);
    if (shared || !unproven.empty()) {
      log_scan_cost(table);
    }
    if (shared) {
      report(table, table.key, build_shared_rows_query(table), "belong to more than one tenant");
    }
    for (const auto& [key, parent] : unproven) {
      report(table, table.key.empty() ? key->columns : table.key,
             build_cross_references_query(table, *key, *parent),
             fmt::format("point at another tenant's rows in {} through {}", parent->name.display(),
                         format_display_name(key->name)));
    }
  }

  void log_scan_cost(const Table& table) {
    if (scope_ == nullptr && table.rows > kRowsSampled) {
      sampled_.push_back(table.name.display());
    } else if (scope_ != nullptr && table.bytes > kWorthAnnouncing) {
      spdlog::info("searching {} for references between tenants; this reads up to {}",
                   table.name.display(), format_bytes(table.bytes));
    }
  }

  // What follows FROM to reach the rows that are to be looked at, as `candidate`.
  [[nodiscard]] std::string candidates(const ClassifiedTable& table) const {
    return scope_ != nullptr ? fmt::format("{} candidate WHERE {}", table.relation(),
                                           scope_->selects(table, "candidate"))
                             : fmt::format("(SELECT * FROM {} LIMIT {}) candidate",
                                           table.relation(), kRowsSampled);
  }

  [[nodiscard]] std::string build_shared_rows_query(const ClassifiedTable& table) const {
    return fmt::format(
        "SELECT * FROM (SELECT ROW({})::text AS key, ARRAY(SELECT DISTINCT pgreshard_tenant::text "
        "FROM ({}) found) AS owners FROM {} OFFSET 0) owned WHERE cardinality(owners) > 1",
        format_column_list(table.key, "candidate"),
        build_owners_query(sharding_schema_, table, "candidate"), candidates(table));
  }

  [[nodiscard]] std::string build_cross_references_query(const ClassifiedTable& child,
                                                         const ForeignKey& key,
                                                         const ClassifiedTable& parent) const {
    std::vector<std::string> names;
    std::vector<std::string> equal;
    for (std::size_t i = 0; i < key.columns.size(); ++i) {
      names.push_back(fmt::format("link{}", i));
      equal.push_back(parent.column(key.target_columns[i])
                          .equals("parent." + names.back(), "child." + names.back()));
    }
    if (key.has_period) {
      equal.back() = fmt::format("parent.{0} && child.{0}", names.back());
    }
    const auto side = [&](const ClassifiedTable& table, const std::vector<std::string>& columns,
                          const std::string& rows) {
      return fmt::format(R"((SELECT ({})::text COLLATE "C", ROW({})::text, {} FROM {}))",
                         build_owner_expression(sharding_schema_, table, "candidate"),
                         format_column_list(table.key.empty() ? columns : table.key, "candidate"),
                         format_column_list(columns, "candidate"), rows);
    };
    const auto join = [&](const std::string& children, const std::string& parents) {
      return fmt::format(
          "SELECT {4} child.key, ARRAY[child.owner, parent.owner] AS owners "
          "FROM {0} child(owner, key, {2}) JOIN {1} parent(owner, key, {2}) ON {3} "
          "WHERE parent.owner IS NOT NULL AND child.owner IS DISTINCT FROM parent.owner",
          side(child, key.columns, children), side(parent, key.target_columns, parents),
          join_with_commas(names), all_of(equal), key.has_period ? "DISTINCT" : "");
    };
    const std::string outwards = join(candidates(child), parent.relation() + " candidate");
    return scope_ != nullptr
               ? fmt::format("{} UNION ALL {} AND (child.owner = ANY ($1::text[])) IS NOT TRUE",
                             outwards, join(child.relation() + " candidate", candidates(parent)))
               : outwards;
  }

  void collect_pairs(const std::string& links) {
    for (const Row& row : session_.query(
             fmt::format(
                 "SELECT DISTINCT owners[1], other FROM ({}) links, unnest(owners[2:]) other "
                 "WHERE owners[1] <> other AND $1::text[] IS NOT NULL",
                 links),
             {format_scope_parameter()})) {
      pairs_->push_back({{row.text(0)}, {row.text(1)}});
    }
  }

  [[nodiscard]] std::string format_scope_parameter() const {
    // A split tenant's buckets do not go along with its base.
    Tenants tenants = scope_ != nullptr ? scope_->tenants() : Tenants();
    for (const Split& split : sharding_schema_.splits) {
      std::erase(tenants, split.tenant);
    }
    return format_array(to_strings(tenants));
  }

  void report(const ClassifiedTable& table, const std::vector<std::string>& key_columns,
              const std::string& links, std::string_view what) {
    if (pairs_) {
      collect_pairs(links);
      return;
    }
    std::vector<std::string> samples;
    std::int64_t count = 0;
    for (const Row& row :
         session_.query(fmt::format(fmt::runtime(sql::tenant_links), links, filter_),
                        {format_scope_parameter()})) {
      if (row.boolean(0)) {
        findings_.require_shared_cutover();
      } else {
        count = row.integer(1);
        samples.push_back(fmt::format("{} of tenants {}", row.view(2), row.view(3)));
      }
    }
    if (count > 0) {
      std::vector<std::string> names;
      std::ranges::transform(key_columns, std::back_inserter(names), format_display_name);
      findings_.error(
          fmt::format("{} on {}", table.name.display(), session_.name()),
          fmt::format("{} row(s) {}, such as ({})={}", count, what, join_with_commas(names),
                      fmt::join(samples, "; ")),
          "name those tenants in one command, so that they go together, or change the rows");
    }
  }

  Session& session_;
  const ShardingSchema& sharding_schema_;
  const Scope* scope_;
  std::string filter_;
  Findings findings_{"tenant-references"};
  std::vector<std::string> sampled_;
  std::optional<std::vector<Tenants>> pairs_;  // if they are requested in place of findings
};

}  // namespace

CrossTenantReferences find_cross_tenant_references(Session& session, const Scope& scope) {
  return LinkFinder(session, scope.sharding_schema(), &scope, "true").run();
}

std::vector<Tenants> sample_referencing_pairs(Session& session,
                                              const ShardingSchema& sharding_schema) {
  return LinkFinder(session, sharding_schema, nullptr, "true").pairs();
}

std::vector<Tenants> find_referencing_pairs(Session& session, const Scope& scope) {
  return LinkFinder(session, scope.sharding_schema(), &scope, "true").pairs();
}

Problems sample_cross_tenant_references(Session& session, const ShardingSchema& sharding_schema,
                                        bool installed) {
  return LinkFinder(
             session, sharding_schema, nullptr,
             installed
                 ? "(pgreshard.guard_of(owners[2] COLLATE \"default\")).state IN ('open', 'armed')"
                 : "true")
      .run()
      .problems;
}

}  // namespace pgreshard
