#include "planner/differences/differences.hpp"

#include <fmt/format.h>
#include <string.h>  // NOLINT(modernize-deprecated-headers): strverscmp is not in <cstring>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <unordered_map>

#include "planner/differences/role_filter.hpp"

namespace pgreshard {
namespace {

// A statement of one kind may depend on those of the kinds before it.
constexpr auto kKindOrder = std::to_array<std::string_view>(
    {"locale", "role", "membership", "setting", "role-setting", "extension", "extension-version",
     "owner", "grant", "default-privileges", "unreadable", "extension-data", "ledger", "index",
     "materialized-view", "event-trigger"});

using FactIndex = std::unordered_map<std::string_view, const Fact*>;

FactIndex index_facts(const ShardFacts& shard) {
  FactIndex index;
  for (const Fact& fact : shard.facts) {
    index.emplace(fact.key, &fact);
  }
  return index;
}

// Skips the quoted names and literals of `sql`, which hold the application's text.
std::size_t find_unquoted(std::string_view sql, std::string_view text) {
  char open_quote = '\0';
  for (std::size_t i = 0; i < sql.size(); ++i) {
    if (open_quote != '\0') {
      open_quote = sql[i] == open_quote ? '\0' : open_quote;
    } else if (sql[i] == '"' || sql[i] == '\'') {
      open_quote = sql[i];
    } else if (sql.substr(i).starts_with(text)) {
      return i;
    }
  }
  return std::string_view::npos;
}

// Returns whether `statement` had the placeholder.
bool replace_placeholder(std::string& statement, std::string_view placeholder,
                         const std::string& value) {
  const std::size_t position = find_unquoted(statement, placeholder);
  if (position != std::string_view::npos) {
    statement.replace(position, placeholder.size(), value);
  }
  return position != std::string_view::npos;
}

std::set<std::string> list_privileges(const Fact* fact) {
  std::set<std::string> privileges;
  if (fact != nullptr && fact->value) {
    for (std::string_view lines = *fact->value; !lines.empty();) {
      const std::string_view line = lines.substr(0, find_unquoted(lines, "\n"));
      privileges.emplace(line);
      lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    }
  }
  return privileges;
}

bool has_ledger_rows(const ShardFacts& shard, const Difference& difference) {
  return difference.kind == "ledger" && std::ranges::any_of(shard.facts, [&](const Fact& fact) {
           return fact.kind == "ledger" && difference.name == "ledger." + fact.name;
         });
}

class FactComparison {
 public:
  FactComparison(const ShardFacts& expected, const ShardFacts& actual)
      : expected_(expected), actual_(actual) {}

  std::vector<Difference> run() {
    compare_facts(actual_, expected_, Difference::Type::extra);
    compare_facts(expected_, actual_, Difference::Type::missing);
    return std::move(differences_);
  }

 private:
  // Finds what `has` has and `other` lacks. Values are compared in the direction `missing` only.
  void compare_facts(const ShardFacts& has, const ShardFacts& other, Difference::Type type) {
    const FactIndex other_facts = index_facts(other);
    for (const Fact* fact : select_relevant_facts(has.facts)) {
      if (!other.containers.contains(fact->container)) {
        continue;
      }
      const auto found = other_facts.find(fact->key);
      const Fact* counterpart = found == other_facts.end() ? nullptr : found->second;
      if (fact->kind == "unreadable") {
        differences_.push_back({fact->kind, fact->name, type,
                                fmt::format("our role cannot read {} on {}", fact->key, has.shard),
                                has.shard, fact->create_statement});
      } else if (fact->kind == "grant" || fact->kind == "default-privileges") {
        compare_privileges(*fact, counterpart, type);
      } else if (counterpart == nullptr) {
        add_absence(*fact, type, fact->key, "");
      } else if (type == Difference::Type::missing) {
        compare_values(*fact, *counterpart);
      }
    }
  }

  void compare_privileges(const Fact& fact, const Fact* counterpart, Difference::Type type) {
    if (counterpart != nullptr && counterpart->value == fact.value) {
      return;
    }
    std::set<std::string> privileges = list_privileges(&fact);
    for (const std::string& privilege : list_privileges(counterpart)) {
      privileges.erase(privilege);
    }
    // The owners of the tables need it to receive the schema, whether or not they have it on home.
    if (type == Difference::Type::extra && fact.kind == "grant" && !fact.role.empty()) {
      privileges.erase("CREATE");
    }
    if (!privileges.empty()) {
      const std::string list = fmt::to_string(fmt::join(privileges, ", "));
      add_absence(fact, type, fmt::format("{}: {}", fact.key, list), list);
    }
  }

  void add_absence(const Fact& fact, Difference::Type type, const std::string& what,
                   const std::string& privileges) {
    const bool is_extra = type == Difference::Type::extra;
    std::string statement = is_extra ? fact.drop_statement : fact.create_statement;
    if (!privileges.empty()) {
      replace_placeholder(statement, ":privileges", privileges);
    }
    add(fact, type, fmt::format("only {} has {}", is_extra ? actual_.shard : expected_.shard, what),
        actual_, statement);
  }

  void compare_values(const Fact& expected, const Fact& actual) {
    if (!expected.value || !actual.value || expected.value == actual.value) {
      return;
    }
    // An extension cannot be downgraded.
    const bool is_actual_newer = expected.kind == "extension-version" &&
                                 strverscmp(actual.value->c_str(), expected.value->c_str()) > 0;
    const Fact& goal = is_actual_newer ? actual : expected;
    add(expected, Difference::Type::changed,
        fmt::format("{} is ({}) on {}, and ({}) on {}", expected.key, *expected.value,
                    expected_.shard, *actual.value, actual_.shard),
        is_actual_newer ? expected_ : actual_,
        goal.alter_statement.empty() ? goal.create_statement : goal.alter_statement);
  }

  void add(const Fact& fact, Difference::Type type, std::string description,
           const ShardFacts& target, std::string statement) {
    if (statement.empty()) {
      return;
    }
    std::string printed_statement = type == Difference::Type::extra ? "" : fact.printed_statement;
    bool is_server_wide = false;
    if (fact.container == "database") {
      const bool names_database = replace_placeholder(statement, ":database", target.database);
      is_server_wide = !names_database && fact.kind.ends_with("setting");
      replace_placeholder(printed_statement, ":database", target.database);
    }
    const auto authority = target.containers.find(fact.authority);
    differences_.push_back({fact.kind, fact.name.empty() ? fact.kind : fact.kind + "." + fact.name,
                            type, std::move(description), target.shard, std::move(statement),
                            authority != target.containers.end() && authority->second.is_alterable,
                            is_server_wide, std::move(printed_statement)});
  }

  const ShardFacts& expected_;
  const ShardFacts& actual_;
  std::vector<Difference> differences_;
};

}  // namespace

std::vector<Difference> find_differences(const ShardFacts& expected, const ShardFacts& actual,
                                         const AcceptConfig& accept) {
  std::vector<Difference> differences = FactComparison(expected, actual).run();
  std::erase_if(differences, [&](const Difference& difference) {
    return std::ranges::any_of(accept.differences, [&](const std::string& pattern) {
      return matches_pattern(pattern, difference.name);
    });
  });
  // A ledger that has rows records which migrations the shard really ran.
  for (Difference& difference : differences) {
    difference.is_permitted = difference.is_permitted && !has_ledger_rows(actual, difference);
  }
  std::ranges::stable_sort(differences, {}, [](const Difference& difference) {
    return std::ranges::find(kKindOrder, difference.kind);
  });
  return differences;
}

bool is_copied_by_install(const Difference& difference, bool is_unused) {
  const bool only_adds = difference.type == Difference::Type::missing &&
                         difference.kind != "index" && !difference.kind.ends_with("setting");
  return difference.is_permitted && !difference.is_server_wide && (is_unused || only_adds);
}

Problems compare_move_shards(const Config& config, const ShardingSchema& sharding_schema,
                             Session& source, Session& destination) {
  const ShardFacts source_facts = read_shard_facts(source, config, sharding_schema, true);
  const ShardFacts destination_facts = read_shard_facts(destination, config, sharding_schema, true);
  return describe_differences(
      destination.name() == config.default_home().name
          ? find_differences(destination_facts, source_facts, config.accept)
          : find_differences(source_facts, destination_facts, config.accept));
}

}  // namespace pgreshard
