#pragma once

#include <cstdint>
#include <map>

#include "planner/init/draft.hpp"

namespace pgreshard {

// What pg_stat_user_tables says about the application's writes. The counters are zero on a standby,
// and after a reset or a crash. Loading a lookup table or restoring a dump counts as inserts. So
// each question has the answer false unless the counters prove the opposite.
class WriteCounters {
 public:
  // The tables with the tenant column in `draft` give the scale of the application's writes.
  WriteCounters(Session& session, const Catalog& catalog, const Draft& draft);

  // Updates and deletes, and the inserts of a table that was loaded before the counters began.
  [[nodiscard]] std::int64_t get_change_count(const Table& table) const;
  // Whether those changes are more than an administrator's occasional edit.
  [[nodiscard]] bool is_written_often(const Table& table) const;
  // Whether the counters have seen the application at work, and no write at all to `table`.
  [[nodiscard]] bool is_never_written(const Table& table) const;

 private:
  struct Counts {
    std::int64_t inserts = 0;
    std::int64_t updates_and_deletes = 0;
  };
  [[nodiscard]] Counts get_counts(const Table& table) const;

  std::map<std::int64_t, Counts> counts_;  // by the OID of a table, or of a partition's root
  std::int64_t tenant_write_count_ = 0;
};

}  // namespace pgreshard
