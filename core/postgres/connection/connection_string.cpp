#include "core/postgres/connection/connection_string.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <iomanip>
#include <memory>
#include <sstream>

#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

// libpq ends a URL's password at the first "/" or "@", and takes the rest for a host or a database,
// which errors then quote.
bool has_cut_password(std::string_view text) {
  if (!text.starts_with("postgresql://") && !text.starts_with("postgres://")) {
    return false;
  }
  const std::string_view address = text.substr(text.find("//") + 2);
  const std::size_t cut = address.find_first_of("/@");
  return cut != std::string_view::npos && address.find('@', cut + 1) < address.find('?', cut);
}

}  // namespace

ConnectionOptions parse_connection(const Endpoint& endpoint) {
  // libpq's own message can quote a part of the password.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(
      PQconninfoParse(endpoint.connection.c_str(), nullptr), PQconninfoFree);
  if (!parsed || has_cut_password(endpoint.connection)) {
    throw UsageError(fmt::format(
        "the connection string of {} is not valid; write postgresql://user@host:port/database or "
        "\"host=... dbname=...\", and percent-encode special characters in a URL",
        endpoint.name));
  }
  ConnectionOptions options;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) {
      options[option->keyword] = option->val;
    }
  }
  return options;
}

std::string format_connection_string(const ConnectionOptions& options) {
  std::ostringstream text;
  for (const auto& [keyword, value] : options) {
    text << keyword << '=' << std::quoted(value, '\'') << ' ';
  }
  return text.str();
}

ConnectionOptions get_connection_options(const Endpoint& endpoint, const std::string& label) {
  ConnectionOptions options = parse_connection(endpoint);
  options.insert({{"connect_timeout", "10"},
                  {"keepalives_idle", "10"},
                  {"keepalives_interval", "5"},
                  {"keepalives_count", "4"}});
  options["application_name"] = label;
  options["client_encoding"] = "UTF8";
  return options;
}

}  // namespace pgreshard
