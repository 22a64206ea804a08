#pragma once

#include <map>
#include <string>

#include "core/model/endpoint.hpp"

namespace pgreshard {

using ConnectionOptions = std::map<std::string, std::string>;

// The options that the endpoint's string gives. Throws UsageError, which does not quote the string,
// if libpq cannot read it.
ConnectionOptions parse_connection(const Endpoint& endpoint);

// As keyword='value' pairs.
std::string format_connection_string(const ConnectionOptions& options);

// The endpoint's options, with default timeouts and keepalives that detect a dead peer.
ConnectionOptions get_connection_options(const Endpoint& endpoint, const std::string& label);

}  // namespace pgreshard
