#include "planner/init/join_evidence.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ownership/classification/classification.hpp"
#include "core/ownership/classification/owner_paths.hpp"
#include "core/ownership/join_casts.hpp"
#include "core/util/sql_text.hpp"
#include "planner/check_context.hpp"
#include "planner/init/frameworks.hpp"
#include "planner/init/inflection.hpp"

namespace pgreshard {
namespace {

constexpr std::int64_t kRowsReadForTypes = 100'000;
constexpr int kMaxTypes = 100;
constexpr std::int64_t kValuesProbed = 500;

// Without a foreign key, some rows outlive their parent.
bool is_match_ratio_sufficient(std::pair<std::int64_t, std::int64_t> matches) {
  return matches.second > 0 && matches.first * 10 >= matches.second * 9;
}

const Column* find_type_column(const Table& table, const std::string& stem) {
  const auto found = std::ranges::find_if(
      table.columns, [&](const auto& each) { return strip_suffix(each.name, "type") == stem; });
  return found == table.columns.end() ? nullptr : &*found;
}

bool can_join(const Column& id, const Column& key) {
  return needs_join_cast(id.base_type, key.base_type) ||
         (!get_tenant_type(id).empty() && get_tenant_type(id) == get_tenant_type(key));
}

ViaRule join_to(const Column& id, const Table& parent) {
  return {.table = {parent.name}, .join = {{id.name, find_single_primary_key(parent)->name}}};
}

}  // namespace

JoinEvidence::JoinEvidence(Session& session, const Catalog& catalog) : session_(session) {
  for (const Table& table : catalog.tables) {
    by_snake_name_.emplace(to_snake_case(table.name.name), &table);
    if (is_django_content_types(table)) {
      content_types_ = &table;
    }
  }
}

const std::vector<SuspectedJoin>& JoinEvidence::find_joins(const Table& table) {
  const auto [entry, fresh] = joins_.try_emplace(&table);
  std::vector<SuspectedJoin>& joins = entry->second;
  if (!fresh) {
    return joins;
  }
  for (const Column& column : table.columns) {
    if (column.generated || is_in_foreign_key(table, column.name)) {
      continue;
    }
    try {
      if (std::optional<SuspectedJoin> join = test_column(table, column)) {
        const auto position = join->is_polymorphic ? joins.begin() : joins.end();
        joins.insert(position, std::move(*join));
      }
    } catch (const SqlError& error) {
      joins.push_back({.reason = fmt::format("{} could not be sampled: {}",
                                             format_display_name(column.name), error.what())});
    }
  }
  return joins;
}

std::optional<SuspectedJoin> JoinEvidence::test_column(const Table& table, const Column& column) {
  if (const Column* content_type = find_content_type_column(table, column)) {
    return test_polymorphic_join(table, column, *content_type, true);
  }
  const std::string stem = strip_suffix(column.name, "id");
  if (stem.empty()) {
    return std::nullopt;
  }
  const Table* parent = find_table_named(stem, table, column);
  const bool has_parent = parent != nullptr && parent != &table;
  // item_type may name tables although there is a table `items`; payment_type may name none.
  if (const Column* type = find_type_column(table, stem)) {
    SuspectedJoin join = test_polymorphic_join(table, column, *type, false);
    if (!has_parent || !join.branches.empty() || is_change_history(table)) {
      return join;
    }
  }
  return has_parent ? test_plain_join(table, column, *parent) : std::nullopt;
}

// Django's generic foreign key: PREFIXcontent_type_id, with PREFIXobject_id or PREFIXobject_pk.
const Column* JoinEvidence::find_content_type_column(const Table& table, const Column& id) const {
  constexpr std::string_view kIdSuffix = "object_id";
  if (content_types_ == nullptr ||
      (!id.name.ends_with(kIdSuffix) && !id.name.ends_with("object_pk"))) {
    return nullptr;
  }
  const std::string prefix = id.name.substr(0, id.name.size() - kIdSuffix.size());
  const Column* type = table.find_column(prefix + "content_type_id");
  return type != nullptr ? type : table.find_column(prefix + "object_type_id");
}

Rows JoinEvidence::sample_types(const Table& table, const Column& type, bool is_content_type) {
  return session_.run(fmt::format(
      "SELECT kind, {0} FROM (SELECT DISTINCT kind FROM (SELECT {1}::text AS kind FROM {2} "
      "WHERE {1} IS NOT NULL LIMIT {3}) sample) kinds ORDER BY 1 LIMIT {4}",
      is_content_type
          ? fmt::format("(SELECT app_label || '_' || model FROM {} WHERE id::text = kind)",
                        content_types_->relation())
          : "kind",
      quote_name(type.name), table.relation(), kRowsReadForTypes, kMaxTypes));
}

// Drops leading words until a table fits: parent_order is an order, App\Models\Post a post.
const Table* JoinEvidence::find_table_named(const std::string& thing, const Table& from,
                                            const Column& column) const {
  std::string words = to_snake_case(thing);
  while (!words.empty()) {
    const Table* best = nullptr;
    for (const std::string& name : guess_table_names(words)) {
      const auto [first, end] = by_snake_name_.equal_range(name);
      for (auto each = first; each != end; ++each) {
        const Column* key = find_single_primary_key(*each->second);
        if (key != nullptr && can_join(column, *key) &&
            (best == nullptr || each->second->name.schema == from.name.schema)) {
          best = each->second;
        }
      }
    }
    if (best != nullptr) {
      return best;
    }
    words.erase(0, std::min(words.find('_'), words.size() - 1) + 1);
  }
  return nullptr;
}

SuspectedJoin JoinEvidence::test_polymorphic_join(const Table& table, const Column& id,
                                                  const Column& type, bool is_content_type) {
  const Rows types = sample_types(table, type, is_content_type);
  SuspectedJoin join{.not_null = id.not_null, .is_polymorphic = true};
  std::vector<std::string> unexplained;
  for (const Row& row : types) {
    const Table* parent = find_table_named(row.text(1), table, id);
    if (parent != nullptr && parent != &table) {
      ViaRule rule = join_to(id, *parent);
      rule.condition = fmt::format("{} = {}", format_display_name(type.name),
                                   is_content_type ? row.text(0) : quote_literal(row.view(0)));
      const auto found = matches(table, rule, *parent);
      if (is_change_history(table) ? found.first > 0 : is_match_ratio_sufficient(found)) {
        join.branches.push_back(std::move(rule));
        continue;
      }
    }
    unexplained.push_back(quote_literal(row.view(row.is_null(1) ? 0 : 1)));
  }
  join.reason = fmt::format("{} and {} look polymorphic", format_display_name(type.name),
                            format_display_name(id.name));
  if (types.empty()) {
    join.reason += ", but no row shows which tables they name";
  } else if (!unexplained.empty()) {
    join.reason += fmt::format(", but no other table matches {}", format_name_sample(unexplained));
  } else {
    join.reason += "; these types were sampled, and a cutover refuses any other";
    join.reason += is_change_history(table) ? "; the history of a deleted row stays behind" : "";
    join.confirmed = true;
  }
  return join;
}

std::optional<SuspectedJoin> JoinEvidence::test_plain_join(const Table& table, const Column& id,
                                                           const Table& parent) {
  const ViaRule rule = join_to(id, parent);
  const auto found = matches(table, rule, parent);
  const bool needs_cast = needs_join_cast(id.base_type, find_single_primary_key(parent)->base_type);
  // A text such as stripe_customer_id is usually the key of another system.
  if (needs_cast && found.first == 0) {
    return std::nullopt;
  }
  return SuspectedJoin{
      .branches = {rule},
      .reason = fmt::format("no foreign key, but {} is named after {}, which has {} of {} "
                            "sampled values",
                            format_display_name(id.name), parent.name.display(), found.first,
                            found.second),
      .confirmed = is_match_ratio_sufficient(found),
      .not_null = id.not_null,
      .needs_cast = needs_cast};
}

std::pair<std::int64_t, std::int64_t> JoinEvidence::matches(const Table& table, const ViaRule& rule,
                                                            const Table& parent) {
  const auto& [own, theirs] = rule.join.front();
  const Rows counts = session_.run(fmt::format(
      "SELECT count((SELECT 1 FROM {0} parent WHERE {1} LIMIT 1)), count(*) "
      "FROM (SELECT {2} AS id FROM (SELECT * FROM {3} LIMIT {4}) head WHERE {2} IS NOT NULL AND "
      "{5} "
      "LIMIT {6}) sample",
      parent.relation(),
      build_join_condition(parent.column(theirs), format_column_list({theirs}, "parent"),
                           table.column(own).base_type, "sample.id"),
      quote_name(own), table.relation(), kRowsReadForTypes,
      rule.condition.empty() ? "true" : rule.condition, kValuesProbed));
  return {counts.front().integer(0), counts.front().integer(1)};
}

}  // namespace pgreshard
