#pragma once

#include "tests/support/harness.hpp"

// What the tests of `split` share.
namespace pgreshard::test {

/// The bucket of each of the users 1 to 12 among four, from `printf USER | sha256sum`.
inline const std::vector<int> bucket_of_user{3, 0, 2, 3, 3, 3, 1, 0, 1, 2, 3, 3};

inline Arguments split_first(const Arguments& more = {}) {
  Arguments arguments{"split", "1",          "--by",      "orders.user_id",
                      "--to",  "main,s1,s2", "--buckets", "4"};
  arguments.append_range(more);
  return arguments;
}

/// shop.sql on three shards. split_first() leaves buckets 0 and 1 on main, and sends 2 to s1 and 3
/// to s2.
struct SplitShop : InstalledFleet {
  explicit SplitShop(const std::string& hold, const std::string& more_schema = "",
                     const std::string& more_tables = "", const std::string& more_settings = "")
      : InstalledFleet({.schema = read_file(get_source_path("tests/split/shop.sql")) + more_schema,
                        .config = settings(hold, more_tables) + more_settings,
                        .shards = {{"main"}, {"s1"}, {"s2"}}}) {}

  static std::string settings(const std::string& hold, const std::string& more_tables = "") {
    return "tenant: {table: tenants, column: tenant_id}\ntables: {notes: {via: orders}, " +
           more_tables + "}\nmove: {lanes: 1, max_pause: 20s, hold: " + hold + "}\n";
  }

  [[nodiscard]] std::string get_shard(int user) const {
    return (*this)["main"].value(
        fmt::format("SELECT write_shard FROM pgreshard.route('1', '{}')", user));
  }

  /// The SQLSTATE of a write that is then taken back.
  [[nodiscard]] std::string attempt(const std::string& shard, const std::string& sql) const {
    return (*this)[shard].app().sqlstate("BEGIN; " + sql + "; ROLLBACK");
  }

  [[nodiscard]] std::vector<std::string> find_accepting_shards(int user) const {
    std::vector<std::string> accepting;
    for (const char* shard : {"main", "s1", "s2"}) {
      if (attempt(shard,
                  fmt::format("INSERT INTO orders (tenant_id, user_id, token) VALUES (1, {}, '')",
                              user))
              .empty()) {
        accepting.emplace_back(shard);
      }
    }
    return accepting;
  }

  [[nodiscard]] std::int64_t read_first_tenant_rows(const std::string& shard) const {
    std::int64_t rows = 0;
    for (const char* table : {"tenants", "users", "settings", "orders", "items", "payments"}) {
      rows += (*this)[shard].count(table, "tenant_id = 1");
    }
    return rows;
  }
};

/// Keeps writing for tenant 1, in each of its buckets and its base in turn, wherever the directory
/// says, and remembers what was acknowledged.
class Shoppers {
 public:
  explicit Shoppers(const SplitShop& shop)
      : shop_(shop), thread_([this](const std::stop_token& stop) { write(stop); }) {}

  void wait_for_writes() const {
    const int enough = commits_ + 13;
    REQUIRE(wait_until([&] { return commits_ >= enough; }));
  }

  /// Stops. Each user's shard must have its loaded and acknowledged orders and no others, each with
  /// what follows it; and the base's shard each acknowledged change of a name.
  void require_intact() {
    wait_for_writes();
    thread_ = {};
    for (int user = 1; user <= 12; ++user) {
      std::vector<std::string> expected = tokens_[user];
      for (int n = 1; n <= user; ++n) {
        expected.push_back(fmt::format("loaded {}", n));
      }
      std::ranges::sort(expected);
      Client shard = shop_[shop_.get_shard(user)].admin();
      const std::string own = fmt::format("o.tenant_id = 1 AND user_id = {}", user);
      require_same(
          expected,
          shard.column("SELECT o.token FROM orders o JOIN items i ON i.order_id = o.id JOIN notes "
                       "n ON n.order_id = o.id "
                       "JOIN payments p ON (p.tenant_id, payer, p.token) = (1, user_id, o.token) "
                       "JOIN users u ON (u.tenant_id, u.id) = (1, user_id) WHERE " +
                       own + " ORDER BY o.token COLLATE \"C\""));
      CHECK(shard.rows("SELECT count(*) FILTER (WHERE token <> 'draft'), count(*) FILTER (WHERE "
                       "token = 'draft'), sum(revision) FROM orders o WHERE " +
                       own) ==
            Rows{{std::to_string(expected.size()), "1", std::to_string(tokens_[user].size())}});
    }
    const std::string base =
        shop_["main"].value("SELECT write_shard FROM pgreshard.route('1') LIMIT 1");
    CHECK(shop_[base].value("SELECT name FROM users WHERE tenant_id = 1 AND id = 1") == name_);
  }

 private:
  static std::string transaction(int user, const std::string& token) {
    if (user == 0) {
      return fmt::format("UPDATE users SET name = '{}' WHERE tenant_id = 1 AND id = 1 RETURNING id",
                         token);
    }
    return fmt::format(
        "DELETE FROM orders WHERE tenant_id = 1 AND user_id = {0} AND token = 'draft';"
        "UPDATE orders SET revision = revision + 1 WHERE tenant_id = 1 AND user_id = {0} AND token "
        "= 'loaded 1';"
        "WITH o AS (INSERT INTO orders (tenant_id, user_id, token) VALUES (1, {0}, '{1}'), (1, "
        "{0}, 'draft') RETURNING id),"
        "i AS (INSERT INTO items (tenant_id, order_id) SELECT 1, id FROM o) INSERT INTO notes "
        "SELECT id FROM o;"
        "INSERT INTO payments (tenant_id, payer, token) VALUES (1, {0}, '{1}') RETURNING id",
        user, token);
  }

  // No connection breaks in these tests, so an error always means that nothing was written.
  void write(const std::stop_token& stop) {
    std::map<std::string, Client> shards;
    for (const char* shard : {"main", "s1", "s2"}) {
      shards.emplace(shard, shop_[shard].app());
    }
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      const int user = commits_ % 13;
      const std::string token = fmt::format("write {}", commits_.load());
      try {
        const std::string shard = shards.at("main").value(fmt::format(
            "SELECT write_shard FROM pgreshard.route('1', nullif('{}', '0')) LIMIT 1", user));
        if (!shards.at(shard).rows(transaction(user, token)).empty()) {
          (user == 0 ? name_ : tokens_[user].emplace_back()) = token;
          ++commits_;
        }
      } catch (const SqlFailure&) {
        continue;
      }
    }
  }

  const SplitShop& shop_;
  std::atomic<int> commits_ = 0;
  std::map<int, std::vector<std::string>> tokens_;
  std::string name_;
  std::jthread thread_;
};

}  // namespace pgreshard::test
