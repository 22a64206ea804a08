#pragma once

#include <memory>
#include <string>

namespace pgreshard {

class ConnectionPool;

// A database to connect to.
struct Endpoint {
  std::string name;        // a shard's name, or "directory"; this is what messages show
  std::string connection;  // a libpq connection string. It may hold a password: never show it.
  std::shared_ptr<ConnectionPool> pool;  // null: each Session connects anew
};

}  // namespace pgreshard
