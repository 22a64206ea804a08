#pragma once

#include "core/directory/moves/moves.hpp"
#include "operations/verify/verify_run.hpp"

// The second copies that tenants have, and how `verify` checks each kind.
namespace pgreshard {

struct SecondCopy {
  enum class Kind {
    partial,   // its backfill is not complete
    followed,  // replay keeps it current
    sealed,    // an old copy in its hold
  };

  Kind kind = Kind::followed;
  Move move;
  Tenants tenants;

  [[nodiscard]] const std::string& shard() const {
    return kind == Kind::sealed ? move.source : move.destination;
  }
  [[nodiscard]] std::string part_name() const;
};

// Of these sorted tenants, or of all if none is given.
std::vector<SecondCopy> find_second_copies(Directory& directory, const Tenants& tenants);

void verify_second_copy(const Config& config, Directory& directory, const VerifyRequest& request,
                        const SecondCopy& copy, VerifyReport& report);

}  // namespace pgreshard
