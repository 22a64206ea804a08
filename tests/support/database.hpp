#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "tests/support/client.hpp"
#include "tests/support/server.hpp"

namespace pgreshard::test {

/// A fresh database, dropped with this object together with its slots and prepared transactions.
class Database {
 public:
  /// `options` are those of CREATE DATABASE, such as "ENCODING 'LATIN1' LOCALE 'C'".
  explicit Database(Server& server = Server::shared(), const std::string& options = "");
  /// A copy of `original` on its server. Nothing may be connected to `original`.
  explicit Database(const Database* original);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] Server& server() const { return server_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string url(const std::string& role = owner_role) const;

  /// Each opens a new connection.
  [[nodiscard]] Client admin() const { return Client(url(admin_role)); }
  [[nodiscard]] Client owner() const { return Client(url(owner_role)); }
  [[nodiscard]] Client app() const { return Client(url(app_role)); }

  /// Runs as the owner, so that new tables belong to it.
  void run(const std::string& sql) const { owner().run(sql); }
  /// These read as the superuser, on a connection that stays open between calls.
  [[nodiscard]] Rows rows(const std::string& sql) const;
  [[nodiscard]] std::string value(const std::string& sql) const;
  [[nodiscard]] std::int64_t number(const std::string& sql) const;
  [[nodiscard]] std::int64_t count(const std::string& table,
                                   const std::string& where = "true") const;

  /// Lets the application use every table of the owner. New ones in `public` need no call.
  void grant_to_app() const;

  /// The replication slots and publications of this database, by name.
  [[nodiscard]] std::vector<std::string> list_slots_and_publications() const;

 private:
  template <class Result>
  Result read(Result (Client::*query)(const std::string&), const std::string& sql) const;
  void drop() const;

  Server& server_;
  std::string name_;
  mutable std::mutex reader_mutex_;
  mutable std::optional<Client> idle_reader_;
};

}  // namespace pgreshard::test
