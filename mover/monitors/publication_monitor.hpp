#pragma once

#include <thread>

#include "core/directory/directory.hpp"
#include "core/postgres/connection/session.hpp"

namespace pgreshard {

// Keeps our publications from failing the application's writes. While a published table has no
// replica identity, PostgreSQL rejects every UPDATE and DELETE on it, for all tenants.
//
// This polls every shard that has a stream, whichever process reads that, on threads of its own, so
// that no throttle or lock wait delays it. It stops such a publication from publishing updates and
// deletes, which takes no table lock. The stream's fingerprint then never matches again, so its
// reader replaces the stream and repairs the copy before it applies anything more.
class PublicationMonitor {
 public:
  explicit PublicationMonitor(Config config);
  // Polls once more, since the same schema change may be why the command is exiting.
  ~PublicationMonitor() = default;
  PublicationMonitor(const PublicationMonitor&) = delete;
  PublicationMonitor& operator=(const PublicationMonitor&) = delete;

 private:
  Config config_;
  std::jthread thread_;
};

// Makes all of the streams' publications on `shard` stop publishing updates and deletes, as above.
void suspend_all_publications(Session& shard, const Installation& installation);

}  // namespace pgreshard
