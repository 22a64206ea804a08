#include "core/model/ids.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace pgreshard {

std::vector<std::string> to_strings(const Tenants& tenants) {
  std::vector<std::string> result;
  result.reserve(tenants.size());
  for (const TenantId& tenant : tenants) {
    result.push_back(tenant.text);
  }
  return result;
}

Tenants intersect(const Tenants& tenants, const Tenants& others) {
  return subtract(tenants, subtract(tenants, others));
}

Tenants subtract(const Tenants& tenants, const Tenants& others) {
  const std::set<TenantId> excluded(others.begin(), others.end());
  Tenants rest = tenants;
  std::erase_if(rest, [&](const TenantId& tenant) { return excluded.contains(tenant); });
  return rest;
}

std::string describe(const Tenants& tenants) {
  constexpr std::size_t kMaxNamed = 5;
  std::vector<std::string> named = to_strings(tenants);
  named.resize(std::min(named.size(), kMaxNamed));
  const std::size_t rest = tenants.size() - named.size();
  return fmt::format("tenant{} {}{}", tenants.size() == 1 ? "" : "s", fmt::join(named, ", "),
                     rest == 0 ? "" : fmt::format(" and {} more", rest));
}

Lsn Lsn::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto half = [](std::string_view digits) {
    return std::stoull(std::string(digits), nullptr, 16);
  };
  return {half(text.substr(0, slash)) << 32U | half(text.substr(slash + 1))};
}

std::string Lsn::text() const {
  return fmt::format("{:X}/{:X}", value >> 32U, value & 0xFFFFFFFFU);
}

}  // namespace pgreshard
