#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/model/endpoint.hpp"
#include "core/model/ids.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/connection/session_pool.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

// The endpoints of a replication stream, and the lease under which it writes. Forward moves,
// rollbacks and the mirror differ only in these values.
struct StreamConfig {
  Endpoint source;
  Endpoint destination;
  FencingToken token;
  std::string stream;  // the name of its own slot and publication, and of its sessions
  std::size_t parallelism = 1;
  std::int64_t chunk_bytes = 0;
  // The slot and publication that it reads; in a wave they are shared.
  std::string slot = stream;
  std::string publication = stream;

  [[nodiscard]] SessionOptions session_options(std::string settings = {}) const;
  // `parallelism` sessions that read rows on `shard`, which is one of the two endpoints.
  [[nodiscard]] SessionPool make_reader_pool(const Endpoint& shard) const;
};

// The catalog or the slot changed after the stream was opened. The caller must open it again.
class RestartRequired : public RetryableError {
 public:
  explicit RestartRequired(std::string message)
      : RetryableError("move.restart-required", std::move(message)) {}
};

// The stream holds something that cannot be replayed, so it must be replaced and the copy repaired.
class ResyncRequired : public RestartRequired {
  using RestartRequired::RestartRequired;
};

// The source fails to decode a change, of any tenant, so the slot can never advance past it.
class UndecodableStream : public ResyncRequired {
  using ResyncRequired::ResyncRequired;
};

// Receives the number of bytes transferred, from any worker thread. May sleep to limit the rate.
using ByteCounter = std::function<void(std::int64_t bytes)>;

// For sessions that read rows by key or range, and for those that write them: no triggers fire.
inline constexpr const char* kReaderSetup = "SET random_page_cost = 1.1";
inline constexpr const char* kWriterSetup =
    "SET random_page_cost = 1.1; SET session_replication_role = replica";

// Terminates the backends of earlier holders of the move's lease, including suspended ones.
void terminate_previous_lease_holders(Session& shard, const StreamConfig& stream_config);

// Also makes pgreshard.begin_write() reject their fencing tokens on this shard.
void take_over(Session& shard, const StreamConfig& stream_config);

// Opens a transaction that may write these tenants' rows. Fails with RS003 if it may not.
std::string build_begin_write_sql(FencingToken token, std::string_view purpose,
                                  const Tenants& tenants);

}  // namespace pgreshard
