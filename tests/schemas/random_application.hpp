#pragma once

#include <random>
#include <string>
#include <vector>

#include "tests/support/client.hpp"

namespace pgreshard::test {

/// A schema and a write load that follow from a seed. Its statements hold only constants, so they
/// do the same in any database that holds the same rows.
class RandomApplication {
 public:
  static constexpr int tenants = 3;

  explicit RandomApplication(unsigned seed);

  [[nodiscard]] std::string schema() const;
  [[nodiscard]] std::string config() const;
  [[nodiscard]] std::size_t tables() const { return tables_.size(); }
  [[nodiscard]] static std::string name(std::size_t table);
  [[nodiscard]] std::string tenant(int number) const;
  /// A condition on the table, under its own name.
  [[nodiscard]] std::string owned_by(std::size_t table, int tenant_number) const;

  /// These choose among the rows of `twin`, a database that holds every tenant. They return no
  /// statement if there is no row to choose. While all tenants are `on_one_shard`, rows may change
  /// owner.
  std::string insert(Client& twin, std::size_t table, int tenant_number);
  std::string generate_write(Client& twin, int tenant_number, bool on_one_shard);
  /// For home: `users` is a reference table, and every other table has a foreign key to it.
  std::string generate_user_write(Client& twin);

 private:
  struct Shape {
    std::size_t id_type = 0;
    std::vector<std::size_t>
        parents;  // none: a tenant column; one: a foreign key; two: polymorphic
    std::vector<std::size_t> payload;
    bool keyless = false;
    bool partitioned = false;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  [[nodiscard]] std::string definition(std::size_t table) const;
  [[nodiscard]] std::string owner(std::size_t table) const;
  std::string pick_user(Client& twin);
  std::string allocate_id(std::size_t table);
  std::string pick_id(Client& twin, std::size_t table, int tenant_number);
  /// Values for the columns (kind, up) that give a row to the tenant.
  std::string link(Client& twin, std::size_t table, int tenant_number);
  static std::string swap_codes(Client& twin, std::size_t table, const std::string& left,
                                const std::string& right);
  std::string generate_payload(std::size_t type);

  std::mt19937 random_;
  std::size_t tenant_type_;
  std::vector<Shape> tables_;
  int ids_ = 100;
};

}  // namespace pgreshard::test
