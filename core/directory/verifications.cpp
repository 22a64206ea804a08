#include "core/directory/verifications.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/directory/store.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

constexpr int kVerificationsKept = 1000;

// A list of tenants can be too long for an index.
constexpr std::string_view kSubjectDigest = "encode(sha256(textsend($1)), 'hex')";

std::string append_digest(std::string_view sql) {
  return fmt::format(fmt::runtime(sql), kSubjectDigest);
}

}  // namespace

nlohmann::json load_verification_progress(Directory& directory, MoveId move,
                                          const std::string& subject) {
  const pqxx::result found = directory.store().query(
      append_digest("SELECT encode(position, 'hex') FROM pgreshard.verification_progress "
                    "WHERE subject = {} AND move = $2"),
      subject, move.value);
  if (found.empty()) {
    return nullptr;
  }
  const std::string hex = found[0][0].c_str();
  std::vector<std::uint8_t> bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(static_cast<std::uint8_t>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  }
  return nlohmann::json::from_msgpack(bytes);
}

void store_verification_progress(Directory& directory, MoveId move, const std::string& subject,
                                 const nlohmann::json& position) {
  directory.store().query(
      append_digest(
          "INSERT INTO pgreshard.verification_progress VALUES ($2, {}, decode($3, 'hex')) "
          "ON CONFLICT (move, subject) DO UPDATE SET position = excluded.position"),
      subject, move.value,
      fmt::format("{:02x}", fmt::join(nlohmann::json::to_msgpack(position), "")));
}

void clear_verification_progress(Directory& directory, MoveId move, const std::string& subject) {
  directory.store().query(
      append_digest("DELETE FROM pgreshard.verification_progress WHERE subject = {} AND move = $2"),
      subject, move.value);
}

void clear_verification_progress(Directory& directory, MoveId move) {
  directory.store().query("DELETE FROM pgreshard.verification_progress WHERE move = $1",
                          move.value);
}

std::set<std::string> load_verified_parts(Directory& directory, const std::string& subject) {
  std::set<std::string> parts;
  for (const auto& row : directory.store().query(
           append_digest("SELECT part FROM pgreshard.verification_parts WHERE subject = {}"),
           subject)) {
    parts.insert(row[0].c_str());
  }
  return parts;
}

void store_verified_parts(Directory& directory, const std::string& subject,
                          const std::vector<std::string>& parts) {
  directory.store().query(
      append_digest("WITH dropped AS (DELETE FROM pgreshard.verification_parts "
                    "WHERE subject = {0} AND part <> ALL ($2::text[])) "
                    "INSERT INTO pgreshard.verification_parts SELECT {0}, unnest($2::text[]) "
                    "ON CONFLICT DO NOTHING"),
      subject, format_array(parts));
}

void record_verification(Directory& directory, const Tenants& tenants, const std::string& result,
                         double seconds, const nlohmann::json& report) {
  directory.store().query(
      "WITH added AS (INSERT INTO pgreshard.verifications (tenants, result, seconds, report) "
      "VALUES ($1, $2, $3, $4) RETURNING id) "
      "DELETE FROM pgreshard.verifications WHERE id <= (SELECT id FROM added) - $5",
      format_array(to_strings(tenants)), result, seconds,
      report.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace), kVerificationsKept);
}

nlohmann::json load_verification_history(Directory& directory, int limit) {
  return nlohmann::json::parse(
      directory.store()
          .query("SELECT coalesce(json_agg(last ORDER BY id DESC), '[]') FROM "
                 "(SELECT * FROM pgreshard.verifications ORDER BY id DESC LIMIT $1) last",
                 limit)[0][0]
          .c_str());
}

std::optional<std::string> find_failed_fleet_verification(Directory& directory) {
  const pqxx::result last = directory.store().query(
      R"(SELECT result = 'problems', to_char(finished_at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"') )"
      "FROM pgreshard.verifications WHERE tenants = '{}' AND result <> 'incomplete' "
      "ORDER BY id DESC LIMIT 1");
  if (last.empty() || !last[0][0].as<bool>()) {
    return std::nullopt;
  }
  return last[0][1].c_str();
}

std::int64_t get_last_verification_time(Directory& directory, const Tenants& tenants,
                                        const std::string& result) {
  return directory.store()
      .query(
          "SELECT coalesce(extract(epoch FROM max(finished_at))::bigint, 0) "
          "FROM pgreshard.verifications WHERE tenants = $1 AND result = $2",
          format_array(to_strings(tenants)), result)[0][0]
      .as<std::int64_t>();
}

}  // namespace pgreshard
