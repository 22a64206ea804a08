#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pgreshard {

// A tenant's key, as PostgreSQL prints it. Two ids are one tenant exactly when their text is equal.
struct TenantId {
  std::string text;
  auto operator<=>(const TenantId&) const = default;
};
using Tenants = std::vector<TenantId>;

std::vector<std::string> to_strings(const Tenants& tenants);

// The intersection with, and the difference from, `others`, in the order of `tenants`.
Tenants intersect(const Tenants& tenants, const Tenants& others);
Tenants subtract(const Tenants& tenants, const Tenants& others);

// For messages: "tenant 42", or "tenants 1, 2, 3 and 997 more".
std::string describe(const Tenants& tenants);

// A position in the write-ahead log.
struct Lsn {
  std::uint64_t value = 0;
  auto operator<=>(const Lsn&) const = default;

  static Lsn parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

// Orders all ownership decisions. The directory never issues the same epoch twice.
struct Epoch {
  std::int64_t value = 0;
  auto operator<=>(const Epoch&) const = default;
};

struct MoveId {
  std::int64_t value = 0;
  auto operator<=>(const MoveId&) const = default;
};

// Identifies one holder of a move's lease. Every later holder has a higher epoch.
struct FencingToken {
  MoveId move;
  Epoch epoch;
};

}  // namespace pgreshard
