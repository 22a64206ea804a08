#include <future>
#include <random>

#include "tests/schemas/trial.hpp"

// Ownership joins between a text column and an integer or uuid key.
namespace pgreshard::test {
namespace {

// Order n and document md5(n) belong to tenant n % 2. Only the test reads the columns `expected`.
struct VersionedOrders : Fleet {
  VersionedOrders()
      : Fleet({.schema = R"(
          CREATE TABLE orders (id bigint PRIMARY KEY, tenant_id int NOT NULL);
          CREATE TABLE documents (id uuid PRIMARY KEY, tenant_id int NOT NULL);
          CREATE TABLE coupons (code text PRIMARY KEY, tenant_id int NOT NULL);
          CREATE TABLE versions (id bigserial PRIMARY KEY, item_type varchar, item_id varchar, expected int);
          CREATE INDEX ON versions (item_type, item_id);
          CREATE TABLE redemptions (id bigserial PRIMARY KEY, code smallint, expected int);
          INSERT INTO orders SELECT n, n % 2 FROM generate_series(1, 20) n;
          INSERT INTO orders VALUES (9223372036854775807, 1), (-9223372036854775808, 1);
          INSERT INTO documents SELECT md5(n::text)::uuid, n % 2 FROM generate_series(1, 20) n;
          INSERT INTO coupons VALUES ('1', 1), ('2', 0), ('3', 0), ('SALE', 1), ('70000', 1);
          INSERT INTO redemptions (code, expected) VALUES (1, 1), (2, 0), (3, 0);
          INSERT INTO versions (item_type, item_id, expected)
          SELECT 'Order', id::text, tenant_id FROM orders UNION ALL
          SELECT 'Document', spelling, tenant_id FROM documents,
                 unnest(ARRAY[id::text, upper(id::text), replace(id::text, '-', '')]) spelling)",
               .config = by_tenant_id + R"(
accept: {unique_per_shard: all}
tables:
  redemptions: {via: {table: coupons, join: {code: code}}}
  versions:
    via:
      - {table: orders, join: {item_id: id}, where: "item_type = 'Order'"}
      - {table: documents, join: {item_id: id}, where: "item_type = 'Document'"})"}) {}

  [[nodiscard]] std::string add_version(const std::string& shard, const std::string& type,
                                        const std::string& item) const {
    return (*this)[shard].app().sqlstate(
        fmt::format("INSERT INTO versions (item_type, item_id) VALUES ('{}', {})", type, item));
  }
};

// Writes tenant 1's orders and documents with their versions, on whichever shard accepts them.
void write_versions(const Fleet& fleet, std::atomic<int>& commit_count,
                    const std::stop_token& stop) {
  std::array clients{fleet["main"].app(), fleet["s1"].app()};
  for (std::size_t shard = 0; !stop.stop_requested();
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    const std::string state = clients.at(shard).sqlstate(fmt::format(
        "INSERT INTO orders VALUES ({0}, 1); INSERT INTO documents VALUES (md5('{0}')::uuid, 1);"
        "INSERT INTO versions (item_type, item_id, expected) "
        "VALUES ('Order', '{0}', 1), ('Document', md5('{0}')::uuid, 1)",
        1000 + commit_count));
    if (state.empty()) {
      ++commit_count;
    } else if (state == "RS001") {
      shard = 1 - shard;
    } else if (state != "RS002") {
      throw std::runtime_error("a write failed with SQLSTATE " + state);
    }
  }
}

}  // namespace

TEST_CASE("rows that join by a cast survive a move, a rollback and a cleanup under writes",
          "[G9]") {
  const VersionedOrders fleet;
  const std::int64_t initial_count = fleet["main"].count("versions", "expected = 1");
  const auto staying = read_table_contents(fleet["main"], "versions", "expected = 0");
  fleet.ok({"install"});
  std::atomic<int> commit_count = 0;
  std::future<void> writer;
  {
    std::stop_source stop;
    writer = std::async(std::launch::async, write_versions, std::cref(fleet),
                        std::ref(commit_count), stop.get_token());
    const std::shared_ptr<void> stop_writer(nullptr, [&](void*) { stop.request_stop(); });
    for (const Arguments& command : std::vector<Arguments>{{"move", "1", "--to", "s1"},
                                                           {"rollback", "1"},
                                                           {"move", "1", "--to", "s1"},
                                                           {"cleanup", "1", "--now"}}) {
      fleet.ok(command);
      const int earlier_count = commit_count;
      REQUIRE(wait_until([&] { return commit_count > earlier_count + 3; }));
    }
  }
  writer.get();

  CHECK(fleet["s1"].count("versions", "expected = 1") ==
        initial_count + (2 * std::int64_t{commit_count}));
  CHECK(fleet["s1"].count("versions", "expected = 0") == 0);
  require_same(staying, read_table_contents(fleet["main"], "versions"));
  fleet.ok({"verify"});
  CHECK(fleet.add_version("main", "Order", "'1'") == "RS001");
  CHECK(fleet.add_version("main", "Document", "upper(md5('1'))") == "RS001");
  CHECK(fleet["main"].app().sqlstate("INSERT INTO redemptions (code) VALUES (1)") == "RS001");
  CHECK(fleet.add_version("main", "Order", "'2'") == "");
}

TEST_CASE("children that join by a cast follow a parent that changes its tenant", "[G9]") {
  const VersionedOrders fleet;
  begin_move(fleet);
  fleet["main"].run(R"(
    UPDATE documents SET tenant_id = 1 - tenant_id WHERE id IN (md5('1')::uuid, md5('2')::uuid);
    UPDATE coupons SET tenant_id = 1 - tenant_id WHERE code <> '3')");
  require_moves(fleet,
                {{"redemptions", "code = 2"},
                 {"versions",
                  "(expected = 1) <> (lower(replace(item_id, '-', '')) IN (md5('1'), md5('2')))"}});

  fleet["main"].admin().run(
      "SET session_replication_role = replica;"
      "INSERT INTO versions (item_type, item_id) VALUES ('Document', upper(md5('3'))), ('Order', "
      "'x')");
  fleet.expect_error(1, "stray-rows", {"verify"});
}

TEST_CASE("a text that is no key raises no error", "[G9]") {
  const VersionedOrders fleet;
  std::vector<std::string> texts{"",
                                 " ",
                                 "-",
                                 "1.0",
                                 "1e3",
                                 "0x1",
                                 "١",
                                 "9223372036854775808",
                                 "-9223372036854775809",
                                 std::string(400, '9'),
                                 std::string(32, 'g')};
  std::mt19937 random(16);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int i = 0; i < 200; ++i) {
    std::string text = i % 2 == 0 ? "c4ca4238-a0b9-2382-0dcc-509a6f75849b" : "9223372036854775807";
    text.insert(random() % text.size(), 1, std::string_view("9x'.\\").at(random() % 5));
    texts.push_back(text);
  }
  std::string inserts;
  for (const std::string& text : texts) {
    inserts += fmt::format(
        "INSERT INTO versions (item_type, item_id) VALUES ('Order', {0}), ('Document', {0});",
        literal(text));
  }
  fleet["main"].app().run(inserts);
  begin_move(fleet);
  fleet["main"].app().run(inserts);
  require_moves(fleet, {{"versions", "expected = 1"}});
  for (const char* shard : {"main", "s1"}) {
    CHECK(fleet[shard].app().sqlstate(inserts + "DELETE FROM versions WHERE expected IS NULL") ==
          "");
  }
}

TEST_CASE("a join that casts uses the indexes on both sides", "[G9]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE documents (id uuid PRIMARY KEY, tenant_id int NOT NULL);
    CREATE INDEX ON documents (tenant_id);
    CREATE TABLE notes (id serial PRIMARY KEY, document varchar(36));
    CREATE INDEX notes_document ON notes (document);
    INSERT INTO documents SELECT md5(n::text)::uuid, n FROM generate_series(1, 20000) n;
    INSERT INTO notes (document) SELECT id FROM documents;
    ANALYZE documents, notes)",
                     .config = by_tenant_id +
                               "tables: {notes: {via: {table: documents, join: {document: id}}}}"});
  begin_move(fleet);
  require_moves(fleet, {{"notes", "document = md5('1')::uuid::text"}});
  CHECK(wait_until([&] {
    return fleet["main"].count("pg_stat_user_indexes",
                               "indexrelname = 'notes_document' AND idx_scan > 0") == 1;
  }));

  CHECK(fleet["main"].app().rows(
            "BEGIN; INSERT INTO notes (document) VALUES (md5('2')); SELECT seq_scan, idx_scan "
            "FROM pg_stat_xact_user_tables WHERE relname = 'documents'") == Rows{{"0", "1"}});
}

}  // namespace pgreshard::test
