// The client protocol of docs/routing.md, on libpq. It adds entries until it is stopped, and prints
// each token.
//
// usage: example_client DIRECTORY_URL TENANT SHARD=URL...

#include <libpq-fe.h>

#include <chrono>
#include <format>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

// libpqxx would be shorter, but it does not show an error's DETAIL, which names the new shard.
struct SqlError : std::runtime_error {
  SqlError(const char* message, std::string code, std::string text)
      : std::runtime_error(message), state(std::move(code)), detail(std::move(text)) {}
  std::string state;
  std::string detail;
};

class Connection {
 public:
  explicit Connection(const std::string& url) : handle_(PQconnectdb(url.c_str()), PQfinish) {}

  // Returns the first value of the result, if there is one.
  std::string run(const char* sql, const std::vector<const char*>& values = {}) {
    return get_first_value(PQexecParams(handle_.get(), sql, static_cast<int>(values.size()),
                                        nullptr, values.data(), nullptr, nullptr, 0));
  }

  // BEGIN and the pin, in one round trip.
  void begin_pinned(const std::string& tenant) {
    const std::unique_ptr<char, void (*)(void*)> literal(
        PQescapeLiteral(handle_.get(), tenant.data(), tenant.size()), PQfreemem);
    if (!literal) {
      throw std::runtime_error(PQerrorMessage(handle_.get()));
    }
    const std::string sql = std::format("BEGIN; SELECT pgreshard.pin_tenant({})", literal.get());
    get_first_value(PQexec(handle_.get(), sql.c_str()));
  }

 private:
  std::string get_first_value(PGresult* raw_result) {
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(raw_result, PQclear);
    if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
      const auto get_field = [&](int code) {
        const char* text = PQresultErrorField(result.get(), code);
        return std::string(text == nullptr ? "" : text);
      };
      throw SqlError(PQerrorMessage(handle_.get()), get_field(PG_DIAG_SQLSTATE),
                     get_field(PG_DIAG_MESSAGE_DETAIL));
    }
    return PQntuples(result.get()) > 0 ? PQgetvalue(result.get(), 0, 0) : "";
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> handle_;
};

// One connection for each shard, and a cache of the routes.
class Shards {
 public:
  explicit Shards(const std::string& directory_url) : directory_(directory_url) {}

  void add(const std::string& name, const std::string& url) { connections_.emplace(name, url); }

  // Runs `work` once, in a transaction on the shard that owns the tenant.
  void run_transaction(const std::string& tenant, const std::function<void(Connection&)>& work) {
    Connection& shard = pin_tenant(tenant);
    try {
      work(shard);
    } catch (const std::exception&) {
      shard.run("ROLLBACK");
      throw;
    }
    shard.run("COMMIT");
  }

 private:
  // A stale route only costs a redirect, so the cache needs no notifications to be safe.
  const std::string& get_route(const std::string& tenant) {
    std::string& shard = routes_[tenant];
    if (shard.empty()) {
      shard = directory_.run("SELECT write_shard FROM pgreshard.route($1)", {tenant.c_str()});
    }
    return shard;
  }

  Connection& pin_tenant(const std::string& tenant) {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    for (int try_count = 0;; ++try_count) {
      Connection& shard = connections_.at(get_route(tenant));
      try {
        shard.begin_pinned(tenant);
        return shard;
      } catch (const SqlError& error) {
        shard.run("ROLLBACK");
        const bool can_retry =
            error.state == "RS001" || error.state == "RS002" || error.state == "40001";
        if (!can_retry || std::chrono::steady_clock::now() > deadline) {
          throw;
        }
        if (error.state == "RS001") {
          routes_[tenant] = nlohmann::json::parse(error.detail).at("shard");
        }
        std::this_thread::sleep_for(try_count * 1ms);
      }
    }
  }

  Connection directory_;
  std::map<std::string, Connection> connections_;
  std::map<std::string, std::string> routes_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  Shards shards(arguments.at(1));
  const std::string& tenant = arguments.at(2);
  for (auto pair = arguments.begin() + 3; pair != arguments.end(); ++pair) {
    shards.add(pair->substr(0, pair->find('=')), pair->substr(pair->find('=') + 1));
  }
  std::cout << std::unitbuf;
  for (int number = 0;; ++number) {
    const std::string token = "cpp-" + std::to_string(number);
    shards.run_transaction(tenant, [&](Connection& transaction) {
      transaction.run("INSERT INTO entries (tenant_id, token) VALUES ($1, $2)",
                      {tenant.c_str(), token.c_str()});
    });
    std::cout << token + '\n';
    std::this_thread::sleep_for(10ms);
  }
}
