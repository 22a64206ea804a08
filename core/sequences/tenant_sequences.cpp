#include "core/sequences/tenant_sequences.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <set>

#include "core/sequences/sql/sequence_families.hpp"
#include "core/sequences/sql/tenant_sequences.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// An unquoted name cannot hold the hyphens of a uuid, so an application replaces or removes them.
std::string get_tenant_name_expression(const std::string& tenant_type) {
  if (tenant_type == "uuid") {
    return "[0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}";
  }
  return tenant_type == "bigint" ? "(?:0|-?[1-9][0-9]*)" : ".+";
}

std::set<std::string> list_tenant_spellings(const TenantId& tenant,
                                            const std::string& tenant_type) {
  if (tenant_type != "uuid") {
    return {tenant.text};
  }
  return {tenant.text, boost::replace_all_copy(tenant.text, "-", "_"),
          boost::replace_all_copy(tenant.text, "-", "")};
}

}  // namespace

TenantSequencePatterns format_tenant_sequence_patterns(const SequenceConfig& config,
                                                       const std::string& tenant_type) {
  std::vector<std::string> schemas;
  std::vector<std::string> expressions;
  for (const ConfiguredName& entry : config.per_tenant) {
    std::string expression;
    for (const char letter : entry.name.name) {
      if (letter == '*') {
        expression += get_tenant_name_expression(tenant_type);
      } else {
        expression += std::ispunct(static_cast<unsigned char>(letter)) != 0 ? "\\" : "";
        expression += letter;
      }
    }
    schemas.push_back(entry.name.schema);
    expressions.push_back("^" + expression + "$");
  }
  return {format_array(schemas), format_array(expressions)};
}

std::vector<QualifiedName> find_tenant_sequences(Session& shard, const SequenceConfig& config,
                                                 const std::string& tenant_type,
                                                 const Tenants& tenants) {
  if (config.per_tenant.empty()) {
    return {};
  }
  std::vector<std::string> schemas;
  std::vector<std::string> names;
  for (const ConfiguredName& entry : config.per_tenant) {
    for (const TenantId& tenant : tenants) {
      for (const std::string& spelling : list_tenant_spellings(tenant, tenant_type)) {
        schemas.push_back(entry.name.schema);
        names.push_back(boost::replace_first_copy(entry.name.name, "*", spelling));
      }
    }
  }
  std::vector<QualifiedName> sequences;
  for (const Row row : shard.prepared(std::string(sql::tenant_sequences),
                                      {format_array(schemas), format_array(names)})) {
    sequences.emplace_back(row.text(0), row.text(1));
  }
  return sequences;
}

std::vector<SequenceFamily> find_sequence_families(Session& shard, const SequenceConfig& config,
                                                   const ShardingSchema& sharding_schema,
                                                   const Table* tenant_table) {
  const TenantSequencePatterns listed =
      format_tenant_sequence_patterns(config, sharding_schema.tenant_type);
  std::vector<SequenceFamily> families;
  for (const Row row : shard.query(
           std::string(sql::sequence_families),
           {listed.schemas, listed.expressions,
            get_tenant_name_expression(sharding_schema.tenant_type == "uuid" ? "uuid" : "bigint"),
            std::to_string(tenant_table == nullptr ? 0 : tenant_table->oid)})) {
    families.push_back(
        {{{row.view(0) == "public" ? "" : row.text(0), row.text(1) + "*"}}, row.boolean(2)});
  }
  return families;
}

}  // namespace pgreshard
