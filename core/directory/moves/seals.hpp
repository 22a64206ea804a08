#pragma once

#include <string>
#include <vector>

#include "core/directory/directory.hpp"

// Stored seals. verifier/seal/seal.hpp defines the encoding of their text fields.
namespace pgreshard {

// The seals that one scan made.
struct SealBatch {
  struct Seal {
    TenantId tenant;
    std::string owner;
    std::string sums;
  };

  // The version of failed seals: copies that could not be proven unchanged. Each one's `sums` holds
  // the cause, and `snapshot` and `shape` are empty.
  static constexpr int kFailedVersion = 0;

  Epoch epoch;
  int version = 0;
  std::string snapshot;
  std::string shape;
  std::vector<Seal> seals;
};

// Replaces these tenants' earlier seals.
void store_seal_batch(Directory& directory, MoveId move, const SealBatch& seal_batch);
// With only these tenants' seals.
std::vector<SealBatch> load_seal_batches(Directory& directory, MoveId move, const Tenants& tenants);

Tenants find_sealed_tenants(Directory& directory, MoveId move);
void delete_seals(Directory& directory, MoveId move, const Tenants& tenants);

}  // namespace pgreshard
