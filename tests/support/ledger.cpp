#include "tests/support/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <optional>

#include "tests/support/oracle.hpp"
#include "tests/support/wait_until.hpp"

namespace pgreshard::test {
namespace {

// The tenant is in one key and not in the others. Nothing makes tokens unique, so a write that is
// applied twice shows.
constexpr const char* create_ledger = R"(
CREATE TABLE accounts (tenant_id bigint, id int, balance bigint NOT NULL,
                       PRIMARY KEY (tenant_id, id));
CREATE TABLE entries (id bigserial PRIMARY KEY, tenant_id bigint NOT NULL, account int NOT NULL,
                      token text NOT NULL, FOREIGN KEY (tenant_id, account) REFERENCES accounts);
CREATE INDEX ON entries (tenant_id, account);
CREATE TABLE drafts (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tenant_id bigint NOT NULL,
                     account int NOT NULL);
CREATE INDEX ON drafts (tenant_id, account);
INSERT INTO accounts SELECT t, a, CASE a WHEN 0 THEN {1} ELSE 0 END
FROM generate_series(1, {0}) t, generate_series(0, 8) a;
INSERT INTO entries (tenant_id, account, token)
SELECT t, 0, repeat(md5(t || '/' || n), 3) FROM generate_series(1, {1}) n, generate_series(1, {0}) t
ORDER BY n, t;
INSERT INTO drafts (tenant_id, account) SELECT tenant_id, id FROM accounts;
ANALYZE accounts, entries, drafts;
)";

constexpr const char* post_entry = R"(
BEGIN ISOLATION LEVEL {0};
UPDATE accounts SET balance = balance + 1 WHERE tenant_id = {1} AND id = {2};
INSERT INTO entries (tenant_id, account, token) VALUES ({1}, {2}, '{3}');
DELETE FROM drafts WHERE tenant_id = {1} AND account = {2};
INSERT INTO drafts (tenant_id, account) VALUES ({1}, {2});
)";

constexpr const char* unbalanced = R"(
tenant_id = {} AND (balance, 1) <> (
  (SELECT count(*) FROM entries e WHERE (e.tenant_id, account) = (a.tenant_id, a.id)),
  (SELECT count(*) FROM drafts d WHERE (d.tenant_id, account) = (a.tenant_id, a.id)))
)";

bool is_connection_error(const SqlFailure& failure) {
  return failure.state.starts_with("08") || failure.state.starts_with("57P");
}

}  // namespace

std::string make_ledger_schema(int tenants, int entries) {
  return fmt::format(create_ledger, tenants, entries);
}

Ledger::Ledger(const Fleet& fleet, const LedgerPlan& plan) : fleet_(fleet), tenant_(plan.tenant) {
  const std::string url = plan.url.empty() ? fleet[fleet.home()].url(app_role) : plan.url;
  for (const auto& isolation : plan.isolations) {
    Writer& writer = writers_.emplace_back();
    writer.account = static_cast<int>(writers_.size());
    writer.isolation = isolation;
    writer.thread = std::jthread(
        [this, &writer, url](const std::stop_token& stop) { write(writer, url, stop); });
  }
  wait_for_writes(1);
}

void Ledger::write(Writer& writer, std::string url, const std::stop_token& stop) const {
  std::optional<Client> client;
  for (int attempt = 0; !stop.stop_requested(); ++attempt) {
    try {
      if (!client) client.emplace(url);
      commit_one(*client, writer, attempt);
    } catch (const SqlFailure& failure) {
      ++writer.errors[failure.state];
      const auto route = nlohmann::json::parse(failure.detail, nullptr, false);
      const bool redirected = failure.state == "RS001" && route.is_object() &&
                              route.value("shard", nlohmann::json()).is_string();
      if (redirected) url = fleet_[route["shard"].get<std::string>()].url(app_role);
      if (redirected || (client && !client->sqlstate("ROLLBACK").empty())) client.reset();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void Ledger::commit_one(Client& client, Writer& writer, int attempt) const {
  const auto token = fmt::format("{}-{}", writer.account, attempt);
  client.run(fmt::format(post_entry, writer.isolation, tenant_, writer.account, token));
  try {
    client.run("COMMIT");
  } catch (const SqlFailure& failure) {
    if (is_connection_error(failure)) writer.in_doubt.push_back(token);
    throw;
  }
  writer.acknowledged.push_back(token);
  ++writer.commits;
}

void Ledger::wait_for_writes(int count) const {
  std::map<const Writer*, int> targets;
  for (const Writer& writer : writers_) targets[&writer] = writer.commits + count;
  for (const Writer& writer : writers_) {
    if (!wait_until([&] { return writer.commits >= targets[&writer]; })) {
      FAIL("tenant " << tenant_ << " cannot write at " << writer.isolation);
    }
  }
}

void Ledger::stop() {
  for (Writer& writer : writers_) writer.thread.request_stop();
  for (Writer& writer : writers_) writer.thread = {};
}

void Ledger::require_intact(const Database& owner) {
  stop();
  auto stored = owner.admin().column(
      fmt::format("SELECT token FROM entries WHERE tenant_id = {} AND account > 0", tenant_));
  std::vector<std::string> expected;
  for (const Writer& writer : writers_) {
    expected.append_range(writer.acknowledged);
    std::ranges::copy_if(writer.in_doubt, std::back_inserter(expected),
                         [&](const auto& token) { return std::ranges::contains(stored, token); });
  }
  std::ranges::sort(stored);
  std::ranges::sort(expected);
  INFO("tenant " << tenant_ << ": acknowledged writes on the left, stored ones on the right");
  require_same(expected, stored);
  REQUIRE(owner.count("accounts a", fmt::format(unbalanced, tenant_)) == 0);
}

std::map<std::string, int> Ledger::errors() {
  stop();
  std::map<std::string, int> counts;
  for (const Writer& writer : writers_) {
    for (const auto& [state, count] : writer.errors) counts[state] += count;
  }
  return counts;
}

}  // namespace pgreshard::test
