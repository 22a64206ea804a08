#include "core/model/split.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "core/util/sql_text.hpp"

namespace pgreshard {

std::string Split::by() const {
  return rules.front().table.display() + "." + format_display_name(rules.front().columns.front());
}

int compute_bucket(std::string_view key, int buckets) {
  const std::vector<unsigned char> bytes(key.begin(), key.end());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(bytes.data(), bytes.size(), digest.data());
  return digest[0] % buckets;
}

std::string build_bucket_expression(std::string_view key, int buckets) {
  return fmt::format("(get_byte(sha256(convert_to(coalesce({}::text, ''), 'UTF8')), 0) % {})", key,
                     buckets);
}

TenantId format_bucket_name(const TenantId& tenant, int bucket) {
  return {fmt::format("{}#{}", tenant.text, bucket)};
}

Tenants list_parts(const Split& split) {
  Tenants parts{split.tenant};
  for (int bucket = 0; bucket < split.buckets; ++bucket) {
    parts.push_back(format_bucket_name(split.tenant, bucket));
  }
  return parts;
}

std::optional<TenantId> parse_bucket_tenant(const TenantId& name) {
  const std::size_t mark = name.text.find_last_not_of("0123456789");
  if (mark == std::string::npos || name.text[mark] != '#' || mark + 1 == name.text.size()) {
    return std::nullopt;
  }
  return TenantId{name.text.substr(0, mark)};
}

const Split* find_split(const Splits& splits, const TenantId& part) {
  const std::optional<TenantId> before = parse_bucket_tenant(part);
  const auto found = std::ranges::find_if(splits, [&](const Split& split) {
    return split.tenant == part ||
           (split.tenant == before && !intersect({part}, list_parts(split)).empty());
  });
  return found == splits.end() ? nullptr : &*found;
}

TenantId get_tenant_of_part(const Splits& splits, const TenantId& part) {
  const Split* split = find_split(splits, part);
  return split == nullptr ? part : split->tenant;
}

Tenants expand_to_parts(const Splits& splits, Tenants tenants) {
  for (const Split& split : splits) {
    if (std::ranges::contains(tenants, split.tenant)) {
      const Tenants missing = subtract(list_parts(split), tenants);
      tenants.append_range(missing);
    }
  }
  std::sort(tenants.begin(), tenants.end());
  return tenants;
}

std::vector<std::string> spread_buckets(std::vector<std::string> places,
                                        const std::vector<std::string>& shards) {
  // Where the buckets do not divide evenly, those that have the most keep one more.
  std::vector<std::string> fullest_first = shards;
  std::ranges::stable_sort(fullest_first, std::greater(), [&](const std::string& shard) {
    return std::ranges::count(places, shard);
  });
  std::map<std::string, std::size_t> room;
  for (std::size_t i = 0; i < places.size(); ++i) {
    ++room[fullest_first[i % shards.size()]];
  }
  std::vector<std::string*> leaving;
  for (std::string& place : places) {
    if (room[place] == 0) {
      leaving.push_back(&place);
    } else {
      --room[place];
    }
  }
  for (std::string* place : leaving) {
    *place = *std::ranges::find_if(shards, [&](const auto& shard) { return room[shard] > 0; });
    --room[*place];
  }
  return places;
}

std::string encode_split(const Split& split) {
  nlohmann::json rules = nlohmann::json::array();
  for (const BucketRule& rule : split.rules) {
    rules.push_back(
        {{"schema", rule.table.schema}, {"table", rule.table.name}, {"columns", rule.columns}});
    if (rule.parent) {
      rules.back()["parent"] = {{"schema", rule.parent->schema},
                                {"table", rule.parent->name},
                                {"columns", rule.parent_columns}};
    }
  }
  return nlohmann::json{{"tenant", split.tenant.text},
                        {"buckets", split.buckets},
                        {"key_type", split.key_type},
                        {"rules", rules}}
      .dump();
}

Split decode_split(std::string_view text) {
  const auto name = [](const nlohmann::json& table) {
    return QualifiedName{table.at("schema"), table.at("table")};
  };
  const nlohmann::json json = nlohmann::json::parse(text);
  Split split{{json.at("tenant")}, json.at("buckets"), json.at("key_type")};
  for (const nlohmann::json& stored : json.at("rules")) {
    BucketRule& rule = split.rules.emplace_back(BucketRule{name(stored)});
    stored.at("columns").get_to(rule.columns);
    if (stored.contains("parent")) {
      rule.parent = name(stored.at("parent"));
      stored.at("parent").at("columns").get_to(rule.parent_columns);
    }
  }
  return split;
}

}  // namespace pgreshard
