#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/sequences/sequences.hpp"

namespace pgreshard {

// Keeps a destination's sequences beyond a source's, so that a tenant's ids go on rising. Skips
// a sequence that has a range on either shard: raising it would enter another shard's range. Also
// skips one that the application has dropped on the source.
class SequenceRaiser {
 public:
  // Takes the destination's sequences.
  explicit SequenceRaiser(std::vector<MovingSequence> sequences);

  // Before a pause. May lock a sequence for a moment; throws TimedOut if it cannot.
  void raise(Session& source, Session& destination);

  // In the pause, once the source's writers are gone. Takes no lock that the application notices.
  // Throws TimedOut if that is not enough; the next raise() then leaves more headroom.
  void raise_in_pause(Session& source, Session& destination);

 private:
  struct Tracked {
    MovingSequence sequence;
    // No session of the destination will draw a value before this one. Sessions may have cached
    // anything since a restart, so for a cached sequence only our own restart counts.
    std::optional<std::int64_t> floor;
    bool has_destination_range = false;  // as of the last raise()
  };

  [[nodiscard]] Rows read_positions(Session& session) const;
  [[nodiscard]] std::int64_t add_headroom(const MovingSequence& sequence,
                                          std::int64_t position) const;

  std::vector<Tracked> tracked_;
  std::string names_;
  double headroom_draws_ = 64;
};

}  // namespace pgreshard
