#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/config/config.hpp"

namespace pgreshard {

class Store;

// How many directory connections the threads of a process share; see core/directory/store_pool.hpp.
inline constexpr int kStorePoolSize = 2;
std::shared_ptr<StorePool> create_store_pool();

// What install recorded about the fleet.
struct Installation {
  struct Shard {
    std::string name;
    int sequence_offset = 0;  // never reused
  };

  std::string fleet;  // random; tells our slots from those of another fleet on the same server
  std::string home;
  int stride = 0;
  std::vector<Shard> shards;

  [[nodiscard]] const Shard* find(std::string_view name) const;
  // Refuses a shard that install has not recorded.
  void require(const std::string& name) const;
};

// Entry N holds the scripts that turn format N into format N + 1.
using Migrations = std::vector<std::vector<std::string_view>>;
const Migrations& get_released_migrations();

// The database that records routes and moves, for one thread at a time. The other headers in
// core/directory/ declare its queries.
class Directory {
 public:
  // Connects at the first use.
  explicit Directory(const Config& config,
                     const Migrations& migrations = get_released_migrations());
  ~Directory();
  Directory(const Directory&) = delete;
  Directory& operator=(const Directory&) = delete;

  // Returns nullopt before install. Refuses a format that this release cannot read, and a
  // configuration whose home is not the recorded one.
  std::optional<Installation> find_installation();
  // The same, but tells the operator to run install if there is none.
  const Installation& installation();

  bool has_older_format();
  // Creates the directory or migrates it to this release's format. Records the configuration's
  // new shards, each with the next sequence offset.
  const Installation& install();

  Epoch allocate_epoch();

  Store& store() { return *store_; }

 private:
  int read_stored_format();
  [[nodiscard]] int current_format() const { return static_cast<int>(migrations_.size()); }

  const Config& config_;
  const Migrations& migrations_;
  std::unique_ptr<Store> store_;
  std::optional<Installation> installation_;
};

// Until it is destroyed, `directory` keeps the connection of its next statement, so that later
// statements neither wait for the StorePool nor connect.
class DirectoryPin {
 public:
  explicit DirectoryPin(Directory& directory);
  ~DirectoryPin();
  DirectoryPin(const DirectoryPin&) = delete;
  DirectoryPin& operator=(const DirectoryPin&) = delete;

 private:
  Store& store_;
};

}  // namespace pgreshard
