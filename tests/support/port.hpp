#pragma once

namespace pgreshard::test {

/// A free loopback port. It stays reserved, so that parallel tests cannot take it while its server
/// restarts. The server must bind with SO_REUSEADDR, as PostgreSQL and PgBouncer do.
class Port {
 public:
  Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  [[nodiscard]] int number() const { return number_; }

 private:
  int socket_;
  int number_ = 0;
};

}  // namespace pgreshard::test
