#include "operations/sampling/transaction_classifier.hpp"

#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <algorithm>

#include "tests/support/harness.hpp"

namespace pgreshard::test {
namespace {

enum SampleTableIndex : std::uint8_t { users_table, members_table, tokens_table, icons_table };

// Deleting a user cascades to members, and from there to tokens. Tenant 9 is split.
ShardingSchema make_classifier_schema() {
  const auto make_table = [](const char* name, TableRole role, const char* target = nullptr) {
    ClassifiedTable table;
    table.name = {"public", name};
    table.role = role;
    if (target != nullptr) {
      table.foreign_keys = {{.columns = {"parent_id"},
                             .target = {"public", target},
                             .target_columns = {"id"},
                             .on_delete = ReferentialAction::cascade}};
    }
    return table;
  };
  return {.tables = {make_table("users", TableRole::reference),
                     make_table("members", TableRole::tenant, "users"),
                     make_table("tokens", TableRole::tenant, "members"),
                     make_table("icons", TableRole::copy_referenced)},
          .splits = {{.tenant = {"9"}, .buckets = 4}}};
}

RowWrite make_tenant_write(const std::string& part, RowOperation operation = RowOperation::insert,
                           std::size_t table = members_table) {
  return {table, operation, {{RowOwner::Kind::tenant, {part}}}};
}

RowWrite make_tenant_creation(const std::string& tenant) {
  RowWrite write = make_tenant_write(tenant);
  write.created_tenant = {tenant};
  return write;
}

RowWrite make_user_write(RowOperation operation) {
  return {users_table, operation, {{RowOwner::Kind::reference}}};
}

using FindingKinds = std::set<FindingKind>;

FindingKinds classify_writes(const std::vector<RowWrite>& writes,
                             const std::vector<Tenants>& together = {}) {
  static const ShardingSchema sharding_schema = make_classifier_schema();
  const TransactionClassifier classifier(sharding_schema, together);
  TransactionSummary summary;
  for (const RowWrite& write : writes) classifier.add_write(summary, write);
  REQUIRE(summary.parts_by_group.size() <= TransactionSummary::kMaxTenants);
  FindingKinds kinds;
  for (const TransactionFinding& finding : classifier.classify(summary)) kinds.insert(finding.kind);
  return kinds;
}

}  // namespace

TEST_CASE("only an update of a copy_referenced row is a finding") {
  CHECK(classify_writes({{icons_table, RowOperation::insert}, make_tenant_write("1")}).empty());
  CHECK(classify_writes({{icons_table, RowOperation::update}}) ==
        FindingKinds{FindingKind::copy_referenced_update});
}

TEST_CASE("a referential action follows its reference row, through any number of tables") {
  const RowWrite user = make_user_write(RowOperation::remove);
  const RowWrite member = make_tenant_write("1", RowOperation::remove);
  const RowWrite token = make_tenant_write("2", RowOperation::remove, tokens_table);
  const FindingKinds failure{FindingKind::tenant_and_reference};

  CHECK(classify_writes({user, member, token}).empty());
  CHECK(classify_writes({member, user}) == failure);
  CHECK(classify_writes({user, token}) == failure);
  CHECK(classify_writes({user, make_tenant_write("1", RowOperation::update)}) == failure);
  CHECK(classify_writes({member, token}) == FindingKinds{FindingKind::two_tenants});
}

TEST_CASE("a sign-up writes no tenant but those that it creates") {
  const RowWrite user = make_user_write(RowOperation::insert);
  CHECK(classify_writes({make_tenant_creation("1")}).empty());
  CHECK(classify_writes({user, make_tenant_creation("1")}) == FindingKinds{FindingKind::sign_up});
  CHECK(classify_writes({make_tenant_creation("1"), make_tenant_write("2")}) ==
        FindingKinds{FindingKind::two_tenants});

  std::vector<RowWrite> import;
  for (std::size_t i = 0; i < TransactionSummary::kMaxTenants; ++i) {
    import.push_back(make_tenant_creation(fmt::format("new {}", i)));
  }
  CHECK(classify_writes(import) == FindingKinds{FindingKind::sign_up});
  import.push_back(make_tenant_write("2"));
  CHECK(classify_writes(import) == FindingKinds{FindingKind::two_tenants});
}

TEST_CASE("the parts of one tenant are reported as buckets") {
  CHECK(classify_writes({make_tenant_write("9#0"), make_tenant_write("9")}) ==
        FindingKinds{FindingKind::two_buckets});
  CHECK(classify_writes({make_tenant_write("9#0"), make_tenant_write("9#1"),
                         make_tenant_write("90")}) == FindingKinds{FindingKind::two_tenants});
}

TEST_CASE("a transaction is reported as failing") {
  rc::prop("exactly if some allowed placement puts its rows on two shards", [] {
    const std::vector<std::string> parts{"1", "2", "3", "4", "9#0", "9#1"};
    const auto pairs = *rc::gen::resize(
        3, rc::gen::container<std::vector<std::pair<std::size_t, std::size_t>>>(
               rc::gen::pair(rc::gen::element(0UZ, 1UZ, 2UZ), rc::gen::element(1UZ, 2UZ, 3UZ))));
    // The index parts.size() stands for a reference row.
    const auto written =
        *rc::gen::resize(4, rc::gen::container<std::vector<std::size_t>>(
                                rc::gen::element(0UZ, 1UZ, 2UZ, 3UZ, 4UZ, 5UZ, 6UZ)));
    std::vector<Tenants> together;
    for (const auto& [first, second] : pairs) together.push_back({{parts[first]}, {parts[second]}});
    std::vector<RowWrite> writes;
    for (const std::size_t index : written) {
      writes.push_back(index == parts.size() ? make_user_write(RowOperation::insert)
                                             : make_tenant_write(parts[index]));
    }

    // Bit N of `placement` is the shard of part N. Reference rows are on shard 0.
    bool can_fail = false;
    for (unsigned placement = 0; placement < 1U << parts.size(); ++placement) {
      const auto get_shard = [&](std::size_t index) { return (placement >> index) & 1U; };
      std::set<unsigned> shards;
      for (const std::size_t index : written) shards.insert(get_shard(index));
      can_fail |= shards.size() > 1 && std::ranges::all_of(pairs, [&](const auto& pair) {
                    return get_shard(pair.first) == get_shard(pair.second);
                  });
    }
    RC_ASSERT(std::ranges::any_of(classify_writes(writes, together), is_failure) == can_fail);
  });
}

}  // namespace pgreshard::test
