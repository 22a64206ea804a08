#include "planner/check_context.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/util/sql_text.hpp"

namespace pgreshard {

void Findings::add(Problem::Severity severity, std::string object, std::string cause,
                   std::string remedy) {
  problems_.push_back({check_, std::move(object), std::move(cause), std::move(remedy), severity});
}

void Findings::add(const Problems& problems) {
  problems_.append_range(problems);
}

void Findings::error(std::string object, std::string cause, std::string remedy) {
  add(Problem::Severity::error, std::move(object), std::move(cause), std::move(remedy));
}

void Findings::error(std::string_view reason, std::string object, std::string cause,
                     std::string remedy) {
  problems_.push_back({fmt::format("{}.{}", check_, reason), std::move(object), std::move(cause),
                       std::move(remedy)});
}

void Findings::warning(std::string object, std::string cause, std::string remedy) {
  add(Problem::Severity::warning, std::move(object), std::move(cause), std::move(remedy));
}

void Findings::note(std::string object, std::string cause, std::string remedy) {
  add(Problem::Severity::note, std::move(object), std::move(cause), std::move(remedy));
}

bool destination_has_copy(const CheckContext& context) {
  const InspectedShard& destination = context.shards.back();
  return destination.installed &&
         !destination.session
              ->query("SELECT FROM pgreshard.guards WHERE tenant = ANY ($1::text[]) AND has_copy",
                      {format_array(to_strings(context.tenants))})
              .empty();
}

std::string format_copied_table_oids(const InspectedShard& shard) {
  std::vector<std::string> oids;
  for (const ClassifiedTable& table : shard.classification.sharding_schema->tables) {
    if (table.role != TableRole::local) {
      oids.push_back(std::to_string(table.oid));
    }
  }
  return format_array(oids);
}

std::string format_name_sample(const std::vector<std::string>& names) {
  constexpr std::size_t shown = 10;
  if (names.size() <= shown) {
    return join_with_commas(names);
  }
  return fmt::format("{} and {} more", join_with_commas({names.begin(), names.begin() + shown}),
                     names.size() - shown);
}

bool is_accepted(const std::vector<std::string>& list, const QualifiedName& table,
                 const std::string& name) {
  const std::string as_in_sql = format_display_name(name);
  const std::string with_table = table.display() + "." + as_in_sql;
  const std::string with_schema = format_display_name(table.schema) + "." + as_in_sql;
  return std::ranges::any_of(list, [&](const std::string& entry) {
    return entry == name || entry == as_in_sql || entry == with_table || entry == with_schema;
  });
}

}  // namespace pgreshard
