#include "cutover/routers/pgbouncer/aliases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/crc.hpp>
#include <charconv>
#include <sstream>

#include "core/config/pooler_options.hpp"
#include "core/model/split.hpp"

namespace pgreshard {
namespace {

constexpr std::size_t kMaxAlias = 63;
constexpr std::string_view kInternalPrefix = "pgreshard.";

bool is_plain(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
}

bool is_usable(const std::string& alias) {
  return !alias.empty() && alias.size() <= kMaxAlias && alias != "pgbouncer" &&
         !is_internal_entry(alias) &&
         std::ranges::all_of(alias, [](char letter) { return is_plain(letter) || letter == '.'; });
}

std::string format_checksum(const std::string& text) {
  boost::crc_32_type checksum;
  checksum.process_bytes(text.data(), text.size());
  return fmt::format("{:08x}", checksum.checksum());
}

std::string format_internal_name(const std::string& suffix) {
  const std::string name = std::string(kInternalPrefix) + suffix;
  const std::string checksum = format_checksum(name);
  return name.size() <= kMaxAlias ? name : name.substr(0, kMaxAlias - checksum.size()) + checksum;
}

// The limits in `options` are those of one tenant.
PoolerOptions get_pool_options(const AliasLayout& layout) {
  PoolerOptions options = layout.options;
  std::erase_if(options, [](const auto& option) {
    return option.first.contains("pool_size") || option.first == "reserve_pool" ||
           option.first.starts_with("max_db_");
  });
  PoolerOptions merged = layout.pool_options;
  merged.merge(options);
  return merged;
}

// `user` and `connect_query` concern the connection to the server, which only the pool makes.
PoolerOptions get_loopback_options(PoolerOptions options) {
  options.erase("user");
  options.erase("connect_query");
  return options;
}

std::string format_entry_value(const ShardAddress& address, PoolerOptions options) {
  options.insert({{"host", address.host}, {"port", address.port}, {"dbname", address.database}});
  return format_pooler_options(options);
}

}  // namespace

std::string format_alias_name(const std::string& pattern, const TenantId& tenant) {
  const std::string whole = parse_bucket_tenant(tenant).value_or(tenant).text;
  std::string encoded;
  for (const char letter : whole) {
    encoded += is_plain(letter) ? std::string(1, letter)
                                : fmt::format(".{:02x}", static_cast<unsigned char>(letter));
  }
  if (whole != tenant.text) {
    encoded += ".bucket" + tenant.text.substr(whole.size() + 1);
  }
  return boost::replace_all_copy(pattern, "{tenant}", encoded);
}

std::optional<TenantId> parse_alias_tenant(const std::string& pattern, const std::string& alias) {
  constexpr int kHexBase = 16;
  const std::size_t fixed_size = format_alias_name(pattern, {""}).size();
  const std::size_t placeholder_count = format_alias_name(pattern, {"x"}).size() - fixed_size;
  if (placeholder_count == 0 || alias.size() < fixed_size) {
    return std::nullopt;
  }
  const std::string encoded = boost::replace_all_copy(
      alias.substr(pattern.find("{tenant}"), (alias.size() - fixed_size) / placeholder_count),
      ".bucket", "#");
  TenantId tenant;
  for (std::size_t index = 0; index < encoded.size(); ++index) {
    auto byte = static_cast<unsigned char>(encoded[index]);
    if (byte == '.' && index + 2 < encoded.size()) {
      std::from_chars(&encoded[index + 1], &encoded[index + 3], byte, kHexBase);
      index += 2;
    }
    tenant.text += static_cast<char>(byte);
  }
  return format_alias_name(pattern, tenant) == alias ? std::make_optional(tenant) : std::nullopt;
}

std::string format_pool_name(const std::string& shard) {
  return format_internal_name("pool." + shard);
}

std::string format_probe_name(const std::string& shard) {
  return format_internal_name("probe." + shard);
}

bool is_internal_entry(const std::string& name) {
  return name.starts_with(kInternalPrefix);
}

Aliases build_aliases(const PgBouncerConfig& pooler, const std::vector<Route>& routes) {
  Aliases aliases;
  const auto leave_out = [&](const std::string& alias, const std::string& cause) {
    aliases.left_out.push_back({"router.invalid-alias", "alias " + alias, cause,
                                "change write_alias or read_alias, or list the other tenants "
                                "under the pooler's `tenants`"});
  };
  const auto add = [&](const std::string& alias, const std::string& shard) {
    if (!is_usable(alias)) {
      leave_out(alias,
                "is left out: it is reserved, is longer than 63 bytes, or holds other "
                "characters than letters, digits, _, - and dots");
    } else if (!aliases.shards.emplace(alias, shard).second) {
      aliases.colliding.insert(alias);
    }
  };
  for (const Route& route : routes) {
    add(format_alias_name(pooler.write_alias, route.tenant), route.write);
    if (!pooler.read_alias.empty()) {
      add(format_alias_name(pooler.read_alias, route.tenant), route.read);
    }
  }
  for (const std::string& alias : aliases.colliding) {
    aliases.shards.erase(alias);
    leave_out(alias, "is left out: two tenants would share it");
  }
  return aliases;
}

AliasFile build_alias_file(const AliasLayout& layout, const Aliases& aliases) {
  AliasFile file{.text = "; pgreshard rewrites this file whenever a route changes.\n[databases]\n"};
  const auto add = [&](const std::string& name, const ShardAddress& address,
                       const std::string& value) {
    file.text += fmt::format("{} = {}\n", name, value);
    file.addresses[name] = address;
  };
  // By shard: where its aliases lead, and the text of that.
  std::map<std::string, std::pair<ShardAddress, std::string>> targets;
  for (const auto& [shard, address] : layout.shards) {
    add(format_pool_name(shard), address, format_entry_value(address, get_pool_options(layout)));
    targets[shard] = {address, format_entry_value(address, layout.options)};
    if (layout.loopback) {
      const ShardAddress pool{layout.loopback->host, layout.loopback->port,
                              format_pool_name(shard)};
      const std::string value = format_entry_value(pool, get_loopback_options(layout.options));
      add(format_probe_name(shard), pool, value);
      if (layout.has_shared_pools) {
        targets[shard] = {pool, value};
      }
    }
  }
  file.pool_lines = file.text;
  for (const auto& [alias, shard] : aliases.shards) {
    add(alias, targets.at(shard).first, targets.at(shard).second);
  }
  const ShardAddress checksum{"/nonexistent", "1", format_checksum(file.text)};
  add(format_internal_name("checksum"), checksum, format_entry_value(checksum, {}));
  return file;
}

std::set<std::string> parse_alias_names(const std::string& text) {
  std::set<std::string> names;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t end = line.find(" = ");
        end != std::string::npos && is_usable(line.substr(0, end))) {
      names.insert(line.substr(0, end));
    }
  }
  return names;
}

}  // namespace pgreshard
