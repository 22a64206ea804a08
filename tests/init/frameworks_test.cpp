#include "tests/init/scenario.hpp"
#include "tests/schemas/trial.hpp"

namespace pgreshard::test {
namespace {

FleetPlan make_framework_plan(const std::string& name) {
  return {.schema = read_file(get_source_path("tests/init/" + name + ".sql"))};
}

}  // namespace

using Catch::Contains;

TEST_CASE("a Rails schema moves once the operator has decided on its token", "[G5][G7][G8][G9]") {
  const Fleet fleet(make_framework_plan("rails"));
  const Arguments init = make_init_arguments(fleet, "--tenant-table", "accounts");
  CHECK(fleet.ok(init).output_contains("accounts, plans, users"));
  const nlohmann::json report = fleet.json(init);

  CHECK(report.at("read_only") == nlohmann::json{"accounts", "plans", "users"});
  CHECK(report.at("partly_read_only") == nlohmann::json{"roles"});
  CHECK(report.at("undecided") == nlohmann::json{"api_keys_token_key"});
  CHECK_THAT(read_draft(fleet), Contains("  #   accounts\n  #   plans\n  #   users\n") &&
                                    !Contains("copy_referenced"));
  fleet.expect_error(1, "unique-per-shard", {"check"});
  accept_suggestion(fleet, "- api_keys_token_key");
  fleet.ok({"check"});

  const std::string upload = R"(
    WITH blob AS (INSERT INTO active_storage_blobs (key, filename) VALUES (random(), 'new.png') RETURNING id)
    INSERT INTO active_storage_attachments (record_type, record_id, blob_id) SELECT 'Ticket', 1, id FROM blob)";
  begin_move(fleet, "2");
  fleet["main"].app().run(upload);
  require_moves(fleet,
                {{"tickets", "account_id = 2"},
                 {"addresses", "id % 3 = 1"},
                 {"active_storage_attachments", "record_type = 'Ticket' AND record_id % 3 = 1"},
                 {"active_storage_blobs", "id IN (1, 4, 7) OR filename = 'new.png'"},
                 {"versions",
                  "(item_type, item_id) = ('Account', '2') OR "
                  "item_type = 'Ticket' AND item_id IN ('1', '4', '7') OR item_id IN "
                  "(SELECT id::text FROM contacts WHERE account_id = 2)"}},
                "2");
  require_same_rows(fleet["main"], fleet["s1"], {"users", "plans"});
  CHECK(fleet["s1"].app().sqlstate(upload) == "");
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO addresses (street) VALUES ('new')") == "");
}

TEST_CASE("attachments of Active Storage's variant records stay undecided", "[G8]") {
  const Fleet fleet(make_framework_plan("rails"));
  fleet["main"].run(R"(
    INSERT INTO active_storage_variant_records VALUES (1, 1, 'thumbnail');
    INSERT INTO active_storage_blobs (id, key, filename) VALUES (50, 'variant', 'a.png');
    INSERT INTO active_storage_attachments (record_type, record_id, blob_id)
    VALUES ('ActiveStorage::VariantRecord', 1, 50))");

  CHECK(fleet.json(make_init_arguments(fleet, "--tenant-table", "accounts")).at("undecided") ==
        nlohmann::json{"active_storage_attachments", "api_keys_token_key"});
  fleet.expect_error(1, "classification", {"check"});
}

TEST_CASE("a Django schema moves from init onward with no edit", "[G9]") {
  const Fleet fleet(make_framework_plan("django"));
  const nlohmann::json report =
      fleet.json(make_init_arguments(fleet, "--tenant-table", "tracker_organization"));

  CHECK(report.at("undecided").empty());
  CHECK(report.at("read_only") ==
        nlohmann::json{"auth_group", "auth_group_permissions", "auth_permission", "auth_user",
                       "auth_user_groups", "auth_user_user_permissions", "django_content_type"});
  CHECK_THAT(read_draft(fleet), Contains("\n  django_session: local\n") &&
                                    Contains("\n  django_migrations: {local: seed}\n"));
  fleet.ok({"check"});
  begin_move(fleet, "2");
  require_moves(
      fleet, {{"tracker_issue", "organization_id = 2"}, {"django_comments", "comment = 'for 2'"}},
      "2");
  CHECK(fleet["s1"].app().sqlstate("INSERT INTO django_admin_log (object_id, content_type_id, "
                                   "user_id) VALUES ('1', 2, 1)") == "");
}

}  // namespace pgreshard::test
