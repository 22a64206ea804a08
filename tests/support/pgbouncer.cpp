#include "tests/support/pgbouncer.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <cstdlib>

#include "tests/support/files.hpp"
#include "tests/support/wait_until.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* pooler_settings = R"([pgbouncer]
listen_addr = 127.0.0.1
listen_port = {}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
admin_users = operator
pool_mode = transaction
server_login_retry = 0
{}
[databases]
{}
%include {}
)";

}  // namespace

Pooler::Pooler(const PoolerPlan& plan) : directory_(create_temp_directory()) {
  chown_to_unprivileged(directory_);
  write_file(directory_ / "users.txt", "\"operator\" \"operator\"\n" + plan.users + "\n");
  write_file(file(), "");
  write_file(
      directory_ / "pgbouncer.ini",
      fmt::format(pooler_settings, port_.number(), plan.settings, plan.databases, file().string()));
  start();
}

void Pooler::start() {
  process_.emplace(Launch{.command = {"pgbouncer", "pgbouncer.ini"},
                          .environment = {{"PATH", fmt::format("{}:/usr/sbin", getenv("PATH"))}},
                          .directory = directory_,
                          .unprivileged = true});
  const auto is_up = [&] { return process_->err().contains("process up"); };
  if (!wait_until([&] { return is_up() || !process_->running(); }) || !is_up()) {
    throw std::runtime_error("PgBouncer did not start:\n" + process_->err());
  }
}

std::string Pooler::entry(const std::string& keys, const std::filesystem::path& written) const {
  return fmt::format(
      R"({{admin: "host=127.0.0.1 port={} dbname=pgbouncer user=operator password=operator", file: "{}", {}}})",
      port_.number(), (written.empty() ? file() : written).string(), keys);
}

std::string Pooler::url(const std::string& alias) const {
  return fmt::format("postgresql://app@127.0.0.1:{}/{}", port_.number(), alias);
}

Client Pooler::console() const {
  return Client(
      fmt::format("postgresql://operator:operator@127.0.0.1:{}/pgbouncer", port_.number()));
}

std::size_t Pooler::count_in_log(const std::string& text) const {
  const std::string log = process_.value().err();
  std::size_t count = 0;
  for (auto index = log.find(text); index != std::string::npos; index = log.find(text, index + 1)) {
    ++count;
  }
  return count;
}

std::string Pooler::get_alias_database(const std::string& alias) const {
  return Client(url(alias)).value("SELECT current_database()");
}

std::vector<std::string> Pooler::list_paused_aliases() const {
  const Client client = console();
  const std::unique_ptr<PGresult, void (*)(PGresult*)> shown(
      PQexec(client.handle(), "SHOW DATABASES"), PQclear);
  std::vector<std::string> paused;
  for (int row = 0; row < PQntuples(shown.get()); ++row) {
    if (*PQgetvalue(shown.get(), row, PQfnumber(shown.get(), "paused")) == '1') {
      paused.emplace_back(PQgetvalue(shown.get(), row, 0));
    }
  }
  return paused;
}

}  // namespace pgreshard::test
