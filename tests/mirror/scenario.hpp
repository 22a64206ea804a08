#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "tests/support/harness.hpp"

// What the mirror's tests share: the ledger, with a table of each other kind, and a mirror for it.
namespace pgreshard::test {

// Each entry gets a memo, so live writes reach a table that only a join gives an owner.
inline const std::string mirrored_extras = R"(
CREATE TABLE memos (entry_id bigint PRIMARY KEY REFERENCES entries, body text NOT NULL);
INSERT INTO memos SELECT id, token FROM entries;
CREATE FUNCTION add_memo() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN INSERT INTO public.memos VALUES (NEW.id, NEW.token); RETURN NULL; END';
CREATE TRIGGER add_memo AFTER INSERT ON entries FOR EACH ROW EXECUTE FUNCTION add_memo();
CREATE TABLE colours (name text PRIMARY KEY);
INSERT INTO colours VALUES ('red');
CREATE TABLE labels (name text PRIMARY KEY, tenant_id bigint, colour text REFERENCES colours);
INSERT INTO labels VALUES ('of nobody', NULL, 'red'), ('of one', 1, 'red');
)";

struct MirroredLedger : InstalledFleet {
  /// For each shard, a condition on `tenant_id` that selects the tenants which it owns.
  using Owners = std::map<std::string, std::string>;

  /// On a server of its own, where its transactions hold up no new slot of a shard.
  Database mirror{Server::shared(2)};

  MirroredLedger()
      : InstalledFleet({.schema = make_ledger_schema(3, 600) + mirrored_extras,
                        .config = format_config("")}) {}

  void set_move_keys(const std::string& keys) { configure(format_config(keys)); }

  static std::string format_config(const std::string& move_keys) {
    return fmt::format(
        "tenant: {{column: tenant_id}}\ntables: {{memos: {{via: entries}}, colours: reference,"
        " labels: {{column: tenant_id, nulls: local}}}}\n"
        "accept: {{unique_per_shard: [labels_pkey]}}\nmove: {{lanes: 2, chunk_size: 64kB, {}}}",
        move_keys);
  }

  [[nodiscard]] Arguments command(const Arguments& more = {}) const {
    Arguments arguments{"mirror", "--to", mirror.url()};
    arguments.append_range(more);
    return arguments;
  }

  /// Waits until the running mirror has a sync point of each shard from after the call.
  void wait_for_mirror() const {
    const std::string now = literal((*this)["main"].value("SELECT now()"));
    REQUIRE(wait_until([&] {
      return (*this)["main"].value("SELECT every(coalesce(caught_up_to > " + now +
                                   ", false)) FROM pgreshard.mirror_feeds") == "t";
    }));
  }

  /// The rest are home's.
  void require_mirrored(const std::string& on_s1) const {
    const Owners owners{{"s1", on_s1}, {"main", fmt::format("({}) IS NOT TRUE", on_s1)}};
    for (const std::string table : {"accounts", "entries", "drafts", "labels", "memos"}) {
      std::vector<std::string> expected;
      for (const auto& [shard, owned] : owners) {
        const std::string where =
            table == "memos" ? fmt::format("entry_id IN (SELECT id FROM entries WHERE {})", owned)
                             : owned;
        expected.append_range(read_table_contents((*this)[shard], table, where));
      }
      std::ranges::sort(expected);
      INFO(table);
      require_same(expected, read_table_contents(mirror, table));
    }
  }
};

/// A report that runs on the mirror again and again. Nothing writes the rows that it counts, so any
/// other answer than the first is a duplicate, or a cleanup that was taken for a deletion.
class SteadyReport {
 public:
  explicit SteadyReport(const Database& mirror)
      : client_(mirror.admin()), first_(client_.value(query)) {
    REQUIRE(first_ == "1800");
    thread_ = std::jthread([this](const std::stop_token& stop) {
      for (last_ = first_; !stop.stop_requested() && last_ == first_;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        last_ = client_.value(query);
      }
    });
  }

  void require_steady() {
    thread_ = {};
    REQUIRE(last_ == first_);
  }

 private:
  static constexpr const char* query =
      "SELECT count(*) FROM entries JOIN memos ON entry_id = id WHERE account = 0";

  Client client_;
  std::string first_;
  std::string last_;
  std::jthread thread_;
};

}  // namespace pgreshard::test
