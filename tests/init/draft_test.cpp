#include "tests/init/scenario.hpp"

namespace pgreshard::test {

using Catch::Contains;

TEST_CASE("a schema with declared foreign keys needs no edit", "[A1][A3]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE countries (code text PRIMARY KEY);
    CREATE TABLE tax_rates (code text PRIMARY KEY REFERENCES countries, rate numeric);
    CREATE TABLE companies (id serial PRIMARY KEY, country text REFERENCES countries, name text UNIQUE);
    CREATE TABLE designs (id serial PRIMARY KEY);
    CREATE TABLE shops (id serial PRIMARY KEY, company_id int NOT NULL REFERENCES companies,
                        design_id int UNIQUE REFERENCES designs);
    CREATE TABLE coupons (id serial PRIMARY KEY, company_id bigint NOT NULL, serial int UNIQUE);
    CREATE TABLE bills (id serial PRIMARY KEY, payer int NOT NULL REFERENCES companies);
    CREATE TABLE orders (id serial PRIMARY KEY, shop_id int NOT NULL REFERENCES shops);
    CREATE TABLE lines (id serial PRIMARY KEY, coupon_id int REFERENCES coupons,
                        order_id int NOT NULL REFERENCES orders);
    CREATE TABLE files (id serial PRIMARY KEY, bill_id int REFERENCES bills,
                        line_id int REFERENCES lines);
    CREATE TABLE transfers (id serial PRIMARY KEY, back int REFERENCES shops,
                            forth int NOT NULL REFERENCES shops);
    CREATE TABLE flyway_schema_history (rank int PRIMARY KEY))"});

  const std::string text = get_drafted(fleet, "--tenant-table", "companies");

  CHECK_THAT(text, Contains("\n  column: company_id\n"));
  CHECK_THAT(text, Contains("\n  bills: {column: payer}\n"));
  CHECK_THAT(text, Contains("lines_order_id_fkey cannot be NULL\n  lines: {via: orders}\n"));
  CHECK_THAT(text, Contains("\n  files:\n    via:\n      - bills\n      - lines\n"));
  CHECK_THAT(text, Contains("\n  transfers: {via: {table: shops, join: {forth: id}}}\n"));
  CHECK_THAT(text, Contains("\n  designs: {via: {table: shops, join: {id: design_id}}}\n"));
  CHECK_THAT(text,
             Contains("\n  countries: reference\n") && Contains("\n  tax_rates: reference\n"));
  CHECK_THAT(text, Contains("\n  flyway_schema_history: {local: seed}\n"));
  CHECK_THAT(text,
             Contains("\n  companies: reference\n") && Contains("\n    - coupons_serial_key\n"));
  fleet.ok({"check"});

  CHECK_THAT(get_drafted(fleet, "--tenant-column", "company_id"),
             Contains("\n  table: companies\n"));
}

TEST_CASE("undeclared joins are drafted only as far as the data bears them out", "[A3][A4]") {
  const Fleet fleet({.schema = R"(
    CREATE TABLE categories (id serial PRIMARY KEY, tenant_id int NOT NULL);
    CREATE TABLE line_items (id serial PRIMARY KEY, category_id int NOT NULL);
    CREATE TABLE notes (id serial PRIMARY KEY, subject_type text, subject_id int);
    CREATE TABLE likes (id serial PRIMARY KEY, item_type text, item_id int);
    CREATE TABLE strays (id serial PRIMARY KEY, category_id int);
    CREATE TABLE mystery (id serial PRIMARY KEY);
    INSERT INTO categories VALUES (1, 1);
    INSERT INTO line_items VALUES (5, 1);
    INSERT INTO notes VALUES (1, 'Category', 1), (2, 'Shop::LineItem', 5);
    INSERT INTO likes VALUES (1, 'Category', 1), (2, 'Unheard', 1);
    INSERT INTO strays VALUES (1, 77))"});

  const std::string text = get_drafted(fleet, "--tenant-column", "tenant_id");

  CHECK_THAT(text, Contains("\n  line_items: {via: {table: categories, join: {category_id: id}}}"));
  CHECK_THAT(text, Contains("\n      - {table: line_items, join: {subject_id: id}, where: "));
  CHECK_THAT(text, Contains("no other table matches 'Unheard'\n  # likes: {via: "));
  CHECK_THAT(text, Contains("0 of 1 sampled values\n  # strays: {via: "));
  CHECK(fleet.json(make_init_arguments(fleet, "--tenant-column", "tenant_id"))["undecided"] ==
        nlohmann::json{"likes", "mystery", "strays"});
  const Outcome check = fleet.expect(1, {"check"});
  CHECK(check.output_contains("mystery: nothing says who owns its rows"));
  CHECK(check.output_contains("Errors: 3."));
}

TEST_CASE("awkward names read back from the draft", "[A11]") {
  const Fleet fleet({.schema = R"(
    CREATE SCHEMA "My: App";
    CREATE TABLE "My: App"."Team" (id uuid PRIMARY KEY);
    CREATE TABLE "order" (id uuid PRIMARY KEY, "teamId" uuid NOT NULL REFERENCES "My: App"."Team");
    CREATE TABLE "null" (id uuid PRIMARY KEY, "a, 'b'" uuid NOT NULL REFERENCES "order");
    CREATE TABLE "two
lines #""x" (id uuid PRIMARY KEY, n uuid NOT NULL REFERENCES "null"))"});

  CHECK_THAT(get_drafted(fleet, "--tenant-table", R"("My: App"."Team")"),
             Contains(R"(column: '"teamId"')"));
  fleet.ok({"check"});
}

TEST_CASE("init keeps passwords out of the file, and existing files as they are") {
  const Fleet fleet({.schema = "CREATE TABLE notes (tenant_id int PRIMARY KEY)"});
  const std::string url = fleet["main"].url() + "?password=hunter2";
  const Arguments init{"init", "-c", "new.yaml", "--source", url, "--tenant-column", "tenant_id"};

  const Outcome outcome = fleet.ok(init);

  const std::string text = read_file(fleet.directory() / "new.yaml");
  CHECK_THAT(text + outcome.out + outcome.err, !Contains("hunter2"));
  CHECK(outcome.output_contains("PGRESHARD_MAIN_URL"));
  CHECK(fleet.run({"check", "-c", "new.yaml"}, {{"PGRESHARD_MAIN_URL", url}}).code == 0);

  write_file(fleet.directory() / "new.yaml", "edited");
  CHECK(fleet.expect(2, init).output_contains("--force"));
  CHECK(read_file(fleet.directory() / "new.yaml") == "edited");
}

TEST_CASE("init explains arguments that do not fit") {
  const Fleet fleet({.schema = "CREATE TABLE accounts (id int PRIMARY KEY, account_id int)"});
  CHECK(fleet.expect(2, make_init_arguments(fleet, "--tenant-table", "acounts"))
            .output_contains("'accounts'"));
  CHECK(fleet.expect(2, make_init_arguments(fleet, "--tenant-column", "acount"))
            .output_contains("'account_id'"));
  CHECK(fleet.expect(2, make_init_arguments(fleet, "--shard", "s2=dbname=x"))
            .output_contains("--tenant-table"));
  Arguments unnamed = make_init_arguments(fleet, "--tenant-table", "accounts");
  unnamed.insert(unnamed.end(), {"--shard", fleet["s1"].url()});
  CHECK(fleet.expect(2, unnamed).output_contains("NAME=URL"));
}

}  // namespace pgreshard::test
