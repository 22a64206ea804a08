#include "tests/support/server.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "tests/support/files.hpp"
#include "tests/support/wait_until.hpp"

namespace pgreshard::test {
namespace {

constexpr const char* base_settings = R"(
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
wal_level = logical
fsync = off
full_page_writes = off
shared_buffers = 32MB
dynamic_shared_memory_type = mmap
max_connections = 200
max_replication_slots = 40
max_wal_senders = 40
max_prepared_transactions = 20
wal_init_zero = off
shared_preload_libraries = plpgsql
log_checkpoints = off
timezone = 'UTC'
log_timezone = 'UTC'
)";

// Most backends live for a few statements, and spend a third of that time in page faults. With
// these settings glibc takes its heap in transparent huge pages, and never returns it.
constexpr const char* malloc_tunables =
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000:glibc.malloc.mmap_threshold=0x2000000:"
    "glibc.malloc.trim_threshold=0x10000000";

constexpr const char* create_roles = R"(
CREATE ROLE reshard LOGIN REPLICATION IN ROLE pg_read_all_stats;
GRANT SET ON PARAMETER session_replication_role TO reshard;
CREATE ROLE app LOGIN;
)";

std::filesystem::path get_postgres_directory() {
  if (const char* chosen = std::getenv("PGRESHARD_TEST_PGBIN")) return chosen;
  const std::string line = run_checked({.command = {"pg_config", "--bindir"}}).out;
  return line.substr(0, line.find('\n'));
}

// With a second release, every second server is of that one.
std::filesystem::path choose_next_release() {
  static int servers = 0;
  const char* second = std::getenv("PGRESHARD_TEST_SECOND_PGBIN");
  return servers++ % 2 == 1 && second != nullptr ? second : get_postgres_program("");
}

std::filesystem::path create_server_directory(const std::filesystem::path& programs) {
  auto directory = create_temp_directory();
  std::filesystem::create_directory_symlink(programs, directory / "bin");
  chown_to_unprivileged(directory);
  return directory;
}

}  // namespace

std::string get_postgres_program(const std::string& name) {
  static const auto directory = get_postgres_directory();
  return directory / name;
}

Server::Server(const std::string& settings)
    : directory_(create_server_directory(choose_next_release())) {
  initdb_template_.create_data_directory(directory_);
  configure(base_settings + settings);
  start();
  admin().run(create_roles);
}

Server::Server(const Server& primary, const std::string& settings)
    : directory_(create_server_directory(primary.directory_ / "bin")) {
  run_program("pg_basebackup", {"--pgdata=data", "--write-recovery-conf", "--checkpoint=fast",
                                "--no-sync", "--dbname=" + primary.url("postgres", admin_role)});
  configure("cluster_name = 'standby'\n" + settings);
  start();
}

Server& Server::shared(std::size_t index) {
  // The scratch directory must be set up first, so that it is removed after the servers stop.
  static const auto scratch = create_temp_directory();
  static std::map<std::size_t, Server> servers;
  return servers[index];
}

std::unique_ptr<Server> Server::standby(const std::string& settings) const {
  return std::unique_ptr<Server>(new Server(*this, settings));
}

void Server::promote() const {
  admin().run("SELECT pg_promote()");
}

void Server::start() {
  postmaster_.emplace(Launch{.command = {directory_ / "bin/postgres", "-D", get_data_directory(),
                                         "-p", std::to_string(port())},
                             .environment = {{"GLIBC_TUNABLES", malloc_tunables}},
                             .directory = directory_,
                             .unprivileged = true,
                             .last_signal = SIGQUIT});
  const auto accepts = [&] { return log().contains("ready to accept"); };
  if (!wait_until([&] { return accepts() || !postmaster_->running(); }) || !accepts()) {
    throw std::runtime_error("PostgreSQL did not start:\n" + log());
  }
}

void Server::stop() {
  end(SIGINT);
}
void Server::crash() {
  end(SIGQUIT);
}

void Server::restart(const std::string& settings) {
  stop();
  configure(settings);
  start();
}

std::string Server::url(const std::string& database, const std::string& role) const {
  return fmt::format("postgresql://{}@127.0.0.1:{}/{}", role, port(), database);
}

Client Server::admin() const {
  return Client(url("postgres", admin_role));
}

std::string Server::log() const {
  return postmaster_ ? postmaster_->err() : "";
}

void Server::run_program(const std::string& name, Arguments arguments) const {
  arguments.insert(arguments.begin(), directory_ / "bin" / name);
  run_checked({.command = arguments, .directory = directory_, .unprivileged = true});
}

void Server::configure(const std::string& settings) const {
  std::ofstream(get_data_directory() / "postgresql.conf", std::ios::app) << settings << '\n';
}

void Server::end(int signal) {
  if (!postmaster_) return;
  postmaster_->signal(signal);
  postmaster_->wait();
  postmaster_.reset();
}

}  // namespace pgreshard::test
