#pragma once

#include <exception>
#include <string>

#include "core/directory/directory.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {

// The change of routes that a cutover is about to commit.
struct RouteChange {
  Tenants tenants;
  std::string source;
  std::string destination;
};

// Calls `work` for every item, also after a failure, and then throws the first failure.
void run_for_each(const auto& items, const auto& work) {
  std::exception_ptr failure;
  for (const auto& item : items) {
    try {
      work(item);
    } catch (const std::exception&) {
      failure = failure ? failure : std::current_exception();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

// A proxy between the clients and the shards that can queue a tenant's transactions and reroute
// them. It hides a cutover from clients; safety depends on the fence alone.
//
// A cutover calls validate(), synchronize(), check_logins(), stage() and pause(). Then it calls
// activate() and resume() if it committed, and resume() and unstage() if not. The caller holds the
// RouterLock for synchronize(), repoint() and rebuild(), and from stage() on.
class Router {
 public:
  virtual ~Router() = default;

  [[nodiscard]] virtual bool serves(const TenantId& tenant) const = 0;

  // Throws PreconditionError if `change` would harm the router's clients. Changes no route.
  virtual void validate(Directory& /*directory*/, const RouteChange& /*change*/) {}
  // As repoint(), but may assume that no cutover was interrupted.
  virtual void synchronize(Directory& directory, const Tenants& tenants) = 0;
  // Throws PreconditionError if the clients could not log in to the destination.
  virtual void check_logins(const RouteChange& /*change*/) {}

  // Does the part of activate() that can precede the pause.
  virtual void stage(Directory& /*directory*/, const RouteChange& /*change*/) {}
  virtual void unstage(Directory& /*directory*/) {}
  // Queues the new transactions of the tenants, and waits for the running ones. The caller must
  // call resume() even if this throws.
  virtual void pause(const RouteChange& change, Deadline deadline) = 0;
  // Loads the staged `change`, and confirms the result.
  virtual void activate(const RouteChange& change) = 0;
  // Resumes `tenants`, whichever process paused them.
  virtual void resume(const Tenants& tenants) = 0;

  // Loads the directory's current routes, at least those of `tenants`, and confirms the result.
  virtual void repoint(Directory& directory, const Tenants& tenants) = 0;
  // Queues the reads of `tenants` that pause() does not, until the next successful repoint().
  virtual void pause_reads(const Tenants& /*tenants*/) {}
  // The same as repoint() for all tenants, on the operator's request. May change the layout.
  virtual void rebuild(Directory& directory) = 0;
  // Returns the differences from the directory's routes. Changes no route.
  virtual Problems audit(Directory& /*directory*/) { return {}; }
};

}  // namespace pgreshard
