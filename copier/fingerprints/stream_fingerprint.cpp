#include "copier/fingerprints/stream_fingerprint.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <ranges>

namespace pgreshard {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LeafFingerprint, oid, schema, name, is_default, storage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableFingerprint, oid, definition, leaves)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShardFingerprint, publications, types, tables)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamFingerprint, source, destination, ownership, skipped_until,
                                   refetched_until)

namespace {

using Leaves = std::map<std::string, LeafFingerprint>;

const LeafFingerprint* find_existing_leaf(const Leaves& leaves, const std::string& bounds) {
  const auto found = leaves.find(bounds);
  return found == leaves.end() || found->second.oid == 0 ? nullptr : &found->second;
}

bool has_altered_type(const ShardFingerprint& stored, const ShardFingerprint& present) {
  return std::ranges::any_of(stored.types, [&](const auto& type) {
    const auto found = present.types.find(type.first);
    return found != present.types.end() && found->second != type.second;
  });
}

bool has_same_definition(const ShardFingerprint& stored, const ShardFingerprint& present,
                         const std::string& table) {
  return stored.tables.contains(table) && present.tables.contains(table) &&
         stored.tables.at(table).definition == present.tables.at(table).definition;
}

struct LeafHistory {
  const Leaves& stored;
  const Leaves& present;
};

struct LeafEffects {
  bool has_changes = false;
  std::vector<LeafFingerprint> added;
  std::vector<LeafFingerprint> remaining_on_other;  // dropped on this shard only
  std::vector<LeafFingerprint> defaults_on_other;   // may hold rows within a dropped one's bounds
};

// Returns nullopt if the whole table must be compared.
std::optional<LeafEffects> compare_leaves(const LeafHistory& shard, const LeafHistory& other) {
  LeafEffects effects;
  for (const auto& [bounds, leaf] : shard.present) {
    const LeafFingerprint* before = find_existing_leaf(shard.stored, bounds);
    if (before == nullptr) {
      effects.has_changes = true;
      effects.added.push_back(leaf);
    } else if (before->storage != leaf.storage) {
      return std::nullopt;
    }
  }
  bool needs_defaults = false;
  for (const auto& [bounds, leaf] : shard.stored) {
    if (leaf.oid == 0 || shard.present.contains(bounds)) {
      continue;
    }
    // The other shard may keep these rows in any partition, as it may with DEFAULT ones.
    if (!other.stored.contains(bounds) || leaf.is_default) {
      return std::nullopt;
    }
    effects.has_changes = true;
    needs_defaults = needs_defaults || other.stored.at(bounds).oid == 0;
    if (const LeafFingerprint* remaining = find_existing_leaf(other.present, bounds)) {
      effects.remaining_on_other.push_back(*remaining);
    }
  }
  if (needs_defaults) {
    std::ranges::copy_if(other.present | std::views::values,
                         std::back_inserter(effects.defaults_on_other),
                         &LeafFingerprint::is_default);
  }
  return effects;
}

void keep_dropped_leaves(const Leaves& stored, Leaves& present, const Leaves& other_present) {
  for (const std::string& bounds : stored | std::views::keys) {
    if (find_existing_leaf(other_present, bounds) != nullptr) {
      present.try_emplace(bounds);
    }
  }
}

void compare_partitions(const StreamFingerprint& stored, StreamFingerprint& present,
                        const std::string& table, FingerprintDifference& difference) {
  Leaves& source_leaves = present.source.tables.at(table).leaves;
  Leaves& destination_leaves = present.destination.tables.at(table).leaves;
  const LeafHistory source{stored.source.tables.at(table).leaves, source_leaves};
  const LeafHistory destination{stored.destination.tables.at(table).leaves, destination_leaves};
  const std::optional<LeafEffects> on_source = compare_leaves(source, destination);
  const std::optional<LeafEffects> on_destination = compare_leaves(destination, source);
  if (!on_source || !on_destination) {
    difference.changed_tables.insert(table);
    return;
  }
  if (on_source->has_changes || on_destination->has_changes) {
    PartitionChanges changes{on_source->added, on_source->remaining_on_other, on_destination->added,
                             on_destination->remaining_on_other};
    changes.stale_on_source.append_range(on_destination->defaults_on_other);
    changes.stale_on_destination.append_range(on_source->defaults_on_other);
    difference.partition_changes[table] = std::move(changes);
  }
  keep_dropped_leaves(source.stored, source_leaves, destination_leaves);
  keep_dropped_leaves(destination.stored, destination_leaves, source_leaves);
}

std::set<std::uint32_t> list_relation_oids(const ShardFingerprint& shard) {
  std::set<std::uint32_t> oids;
  for (const TableFingerprint& table : shard.tables | std::views::values) {
    oids.insert(table.oid);
    oids.insert_range(table.leaves | std::views::values |
                      std::views::transform(&LeafFingerprint::oid));
  }
  oids.erase(0);
  return oids;
}

}  // namespace

FingerprintDifference compare_fingerprints(const StreamFingerprint& stored,
                                           StreamFingerprint& present) {
  FingerprintDifference difference;
  const bool affects_all = has_altered_type(stored.source, present.source) ||
                           has_altered_type(stored.destination, present.destination);
  for (const auto& [table, rule] : present.ownership) {
    if (affects_all || !has_same_definition(stored.source, present.source, table) ||
        !has_same_definition(stored.destination, present.destination, table) ||
        stored.ownership.at(table) != rule) {
      difference.changed_tables.insert(table);
    } else {
      compare_partitions(stored, present, table, difference);
    }
  }
  for (const std::string& table : stored.ownership | std::views::keys) {
    if (!present.ownership.contains(table)) {
      difference.changed_tables.insert(table);
    }
  }
  std::ranges::set_difference(present.source.types | std::views::keys,
                              stored.source.types | std::views::keys,
                              std::back_inserter(difference.new_source_types));
  std::ranges::set_difference(list_relation_oids(stored.source), list_relation_oids(present.source),
                              std::inserter(difference.removed_source_relations,
                                            difference.removed_source_relations.end()));
  return difference;
}

ShardFingerprint decode_shard_fingerprint(const std::string& text) {
  return nlohmann::json::parse(text).get<ShardFingerprint>();
}

StreamFingerprint decode_stream_fingerprint(const std::string& text) {
  return nlohmann::json::parse(text).get<StreamFingerprint>();
}

std::string encode_stream_fingerprint(const StreamFingerprint& fingerprint) {
  return nlohmann::json(fingerprint).dump();
}

}  // namespace pgreshard
