#include "core/postgres/connection/session_pool.hpp"

namespace pgreshard {

SessionPool::SessionPool(Endpoint endpoint, std::size_t parallelism, SessionOptions options,
                         std::string setup)
    : endpoint_(std::move(endpoint)),
      options_(std::move(options)),
      setup_(std::move(setup)),
      sessions_(parallelism) {}

Session& SessionPool::operator[](std::size_t worker_index) {
  std::unique_ptr<Session>& session = sessions_.at(worker_index);
  if (!session || !session->is_open()) {
    auto fresh = std::make_unique<Session>(endpoint_, options_);
    if (!setup_.empty()) {
      fresh->run(setup_);
    }
    session = std::move(fresh);
  }
  return *session;
}

void SessionPool::release_sessions() {
  for (std::unique_ptr<Session>& session : sessions_) {
    session.reset();
  }
}

}  // namespace pgreshard
