#include "core/config/tenancy_config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/util/spelling.hpp"

namespace pgreshard {
namespace {

std::vector<std::string> parse_name_parts(const YamlValue& place, const std::string& text,
                                          std::size_t most_parts) {
  const auto parts = parse_sql_name(text);
  if (!parts || parts->size() > most_parts) {
    place.fail(fmt::format(
        "{} is not a name as SQL writes it; one with capitals, spaces or punctuation needs SQL's "
        "quotes inside YAML's, as in '\"Order Items\"'",
        quote_unless_secret(text)));
  }
  return *parts;
}

std::string column_name(const YamlValue& place, const std::string& text) {
  return parse_name_parts(place, text, 1).front();
}

ConfiguredName relation_name(const YamlValue& place, const std::string& text) {
  const std::vector<std::string> parts = parse_name_parts(place, text, 2);
  return {{parts.size() == 2 ? parts.front() : "", parts.back()}, place.where()};
}

ViaRule read_via(const YamlValue& value) {
  if (!value.is_map()) {
    return {.table = read_relation_name(value)};
  }
  value.allow_keys({"table", "join", "where"});
  ViaRule rule{.table = read_relation_name(value.required("table"))};
  if (const YamlValue* join = value.find("join")) {
    for (const YamlValue& pair : join->entries()) {
      rule.join.emplace_back(column_name(pair, pair.key()), column_name(pair, pair.text()));
    }
    if (rule.join.empty()) {
      join->fail("expected at least one pair of columns, as in {order_id: id}");
    }
  }
  if (const YamlValue* condition = value.find("where")) {
    rule.condition = condition->text();
  }
  return rule;
}

void read_column_with_nulls(const YamlValue& value, TableRule& rule) {
  const YamlValue& nulls = value.required("nulls");
  rule.nulls = nulls.one_of({"reference", "local"}) == "local" ? NullTenantRule::local
                                                               : NullTenantRule::reference;
  if (value.find("column") == nullptr || value.entries().size() != 2) {
    nulls.fail(
        "nulls needs the key column and no other, as in {column: account_id, nulls: reference}");
  }
  rule.column = column_name(value.required("column"), value.required("column").text());
}

TableRule read_table_rule(const YamlValue& value) {
  if (value.key().contains('*') && !value.key().contains('"')) {
    value.fail("only the rule ignore takes a pattern");
  }
  TableRule rule{.table = relation_name(value, value.key())};
  if (value.is_text()) {
    if (value.text() == "seed" || value.text() == "copy_referenced") {
      value.fail(fmt::format("write {{local: {}}}", value.text()));
    }
    rule.role = value.one_of({"reference", "local", "ignore"}) == "local" ? TableRole::local
                                                                          : TableRole::reference;
    return rule;
  }
  value.allow_keys({"column", "via", "local", "nulls", "ownerless"});
  if (value.find("nulls") != nullptr) {
    read_column_with_nulls(value, rule);
    return rule;
  }
  const YamlValue* ownerless = value.find("ownerless");
  if (ownerless != nullptr) {
    if (value.find("via") == nullptr) {
      ownerless->fail("ownerless needs the key via");
    }
    rule.ownerless_condition = ownerless->text();
  }
  if (value.entries().size() != (ownerless == nullptr ? 1 : 2)) {
    value.fail("expected reference, local, or exactly one of the keys column, via and local");
  }
  const YamlValue& choice = ownerless == nullptr ? value.entries().front() : value.required("via");
  if (choice.key() == "column") {
    rule.column = column_name(choice, choice.text());
  } else if (choice.key() == "local") {
    rule.role = choice.one_of({"seed", "copy_referenced"}) == "seed" ? TableRole::seed
                                                                     : TableRole::copy_referenced;
  } else {
    for (const YamlValue& item : choice.items()) {
      rule.via.push_back(read_via(item));
    }
    if (rule.via.empty()) {
      choice.fail("expected the table that owns these rows");
    }
  }
  return rule;
}

}  // namespace

ConfiguredName read_relation_name(const YamlValue& value) {
  return relation_name(value, value.text());
}

ConfiguredName read_name_pattern(const YamlValue& value, const std::string& text) {
  // Replaces `*` while the pattern is parsed as an identifier. UTF-8 never contains this byte.
  constexpr char kWildcardPlaceholder = '\xff';
  std::string identifier = text;
  std::ranges::replace(identifier, '*', kWildcardPlaceholder);
  auto parts = parse_sql_name(identifier);
  if (!parts || parts->size() > 2) {
    return relation_name(value, text);  // throws the error for an invalid name
  }
  for (std::string& part : *parts) {
    std::ranges::replace(part, kWildcardPlaceholder, '*');
  }
  return {{parts->size() == 2 ? parts->front() : "", parts->back()}, value.where()};
}

TenancyConfig read_tenancy(const YamlValue& root) {
  TenancyConfig tenancy;
  const YamlValue& tenant = root.required("tenant");
  tenant.allow_keys({"table", "column"});
  if (tenant.entries().empty()) {
    tenant.fail("expected the key column, the key table, or both");
  }
  if (const YamlValue* table = tenant.find("table")) {
    tenancy.table = read_relation_name(*table);
  }
  if (const YamlValue* column = tenant.find("column")) {
    tenancy.column = column_name(*column, column->text());
  }
  if (const YamlValue* tables = root.find("tables")) {
    for (const YamlValue& entry : tables->entries()) {
      if (entry.is_text() && entry.text() == "ignore") {
        tenancy.ignored.push_back(read_name_pattern(entry, entry.key()));
      } else {
        tenancy.tables.push_back(read_table_rule(entry));
      }
    }
  }
  return tenancy;
}

}  // namespace pgreshard
