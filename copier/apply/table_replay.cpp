#include "copier/apply/table_replay.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "copier/stream_config.hpp"
#include "core/model/key_set.hpp"

namespace pgreshard {
namespace {

bool is_in_ownership_join(const Scope& scope, const ClassifiedTable& table) {
  const ShardingSchema& sharding_schema = scope.sharding_schema();
  return !scope.paths(table).empty() ||
         std::ranges::any_of(sharding_schema.tables, [&](const ClassifiedTable& other) {
           return std::ranges::contains(scope.paths(other), sharding_schema.index_of(table),
                                        &OwnerPath::parent);
         });
}

// Without a key a deletion waits for the next sync point, so an insert could collide with its row.
bool can_inserts_collide(const Table& table) {
  return table.key.empty() && std::ranges::any_of(table.indexes, [](const Index& index) {
           return index.unique || index.exclusion;
         });
}

}  // namespace

TableReplay::TableReplay(const Scope& scope, const ClassifiedTable& table, bool has_referenced_rows,
                         KeyFilter& filter)
    : table_(&table),
      columns_(table.stored_columns()),
      has_referenced_rows_(has_referenced_rows),
      best_mode_(is_in_ownership_join(scope, table) || scope.has_replicated_parents(table) ||
                         can_inserts_collide(table)
                     ? Mode::refetch
                     : Mode::direct),
      filter_(&filter) {
  const std::vector<std::string> identity = get_identity_columns(table);
  key_positions_ = get_positions(identity);
  tenant_in_key_ = std::ranges::contains(identity, table.tenant_column);
  if (table.paths.empty()) {
    tenant_position_ = get_positions({table.tenant_column}).front();
  }
  for (const Bucketing& bucketing : table.bucketings) {
    bucket_key_positions_.push_back(get_positions({bucketing.key_column}).front());
  }
  add_key_sets(scope);
}

std::vector<std::size_t> TableReplay::get_positions(const std::vector<std::string>& columns) const {
  std::vector<std::size_t> positions;
  positions.reserve(columns.size());
  for (const std::string& column : columns) {
    positions.push_back(std::ranges::find(columns_, column) - columns_.begin());
  }
  return positions;
}

// Referenced rows and a split tenant's replicated parents enter a copy without replay.
void TableReplay::add_key_sets(const Scope& scope) {
  const ShardingSchema& sharding_schema = scope.sharding_schema();
  if (table_->role != TableRole::tenant || has_referenced_rows_ || scope.is_inverse() ||
      std::ranges::any_of(sharding_schema.splits,
                          [&](const Split& split) { return scope.has_part_of(split.tenant); })) {
    return;
  }
  identity_set_ = tenant_in_key_ ? std::nullopt : filter_->add_identity_set(*table_);
  for (const OwnerPath& path : table_->paths) {
    const auto parents =
        filter_->add_parent_set(*table_, path, sharding_schema.tables[path.parent]);
    if (!parents) {
      filtered_paths_.clear();
      return;
    }
    filtered_paths_.push_back({*parents, get_positions(path.columns)});
  }
}

// A row whose parent is not in the copy needs no replay even if that parent enters the scope,
// because Refetch then fetches all of the parent's rows.
bool TableReplay::is_filtered_out(const pgoutput::Change& change, Side before, Side after) {
  const auto may_have_parent = [&](const FilteredPath& path) {
    return filter_->may_contain(path.parents, select_fields(new_, path.positions));
  };
  if (after == Side::unknown && !filtered_paths_.empty() &&
      std::ranges::none_of(filtered_paths_, may_have_parent)) {
    after = Side::outside;
  }
  if (after != Side::outside || before != Side::unknown) {
    return after == Side::outside && before == Side::outside;
  }
  return identity_set_ &&
         !filter_->may_contain(
             *identity_set_, select_fields(change.old_tuple.empty() ? new_ : old_, key_positions_));
}

void TableReplay::add_to_filter(const ChangeSet& changes) {
  for (const ChangeSet::Entry& entry : changes.entries()) {
    if (identity_set_ && entry.outcome != ChangeSet::Outcome::absent) {
      pgoutput::unpack(entry.key, key_);
      filter_->insert(*identity_set_, key_);
    }
  }
}

const pgoutput::Fields& TableReplay::select_fields(const pgoutput::Fields& row,
                                                   const std::vector<std::size_t>& positions) {
  key_.clear();
  for (const std::size_t position : positions) {
    key_.push_back(row.at(position));
  }
  return key_;
}

void TableReplay::record(const pgoutput::Change& change, const Scope& scope, Mode mode,
                         ChangeSet& changes) {
  if (mode == Mode::skip) {
    return;
  }
  unpack(change);
  const bool deletes = change.new_tuple.empty();
  const Side before = classify_old_row(change, scope);
  const Side after = deletes ? Side::outside : classify_row(new_, scope, Age::after);
  if (is_filtered_out(change, before, after)) {
    return;
  }
  if (identity_set_ && after == Side::inside) {
    filter_->insert(*identity_set_, select_fields(new_, key_positions_));
  }
  if (mode == Mode::direct && change.inserts) {
    if (table_->key.empty()) {
      changes.append(change.new_tuple);
    } else {
      changes.insert(pack_key(new_), change.new_tuple);
    }
  } else if (mode == Mode::refetch || table_->key.empty()) {
    if (!change.old_tuple.empty()) {
      changes.mark_stale(pack_key(old_));
    }
    if (!deletes) {
      changes.mark_stale(pack_key(new_));
    }
  } else if (deletes) {
    changes.erase(pack_key(old_));
  } else {
    record_update(change, after, changes);
  }
}

void TableReplay::record_update(const pgoutput::Change& change, Side after, ChangeSet& changes) {
  const std::string key = pack_key(new_);
  const std::string old_key = change.old_tuple.empty() ? key : pack_key(old_);
  if (after != Side::inside) {
    changes.erase(old_key);
    const bool lost_its_tenant = new_[*tenant_position_].kind == pgoutput::Field::Kind::null;
    if (after == Side::unknown || (has_referenced_rows_ && lost_its_tenant)) {
      changes.mark_stale(key);
    }
  } else if (old_key != key) {
    changes.change_key(old_key, key, pgoutput::pack(new_));
  } else if (change.old_tuple.empty()) {
    changes.update(key, change.new_tuple);
  } else {
    changes.update(key, pgoutput::pack(new_));
  }
}

void TableReplay::unpack(const pgoutput::Change& change) {
  for (const auto& [tuple, fields] :
       {std::pair(change.old_tuple, &old_), std::pair(change.new_tuple, &new_)}) {
    fields->clear();
    if (!tuple.empty()) {
      pgoutput::unpack(tuple, *fields);
      if (fields->size() != columns_.size()) {
        throw ResyncRequired(fmt::format("the columns of {} have changed", table_->name.display()));
      }
    }
  }
  // The old tuple has the out-of-line values of the replica identity, which the new one excludes.
  for (std::size_t i = 0; i < std::min(old_.size(), new_.size()); ++i) {
    if (new_[i].kind == pgoutput::Field::Kind::unchanged &&
        old_[i].kind == pgoutput::Field::Kind::text) {
      new_[i] = old_[i];
    }
  }
}

TableReplay::Side TableReplay::classify_row(const pgoutput::Fields& row, const Scope& scope,
                                            Age age) const {
  if (!tenant_position_ || row[*tenant_position_].kind == pgoutput::Field::Kind::unchanged) {
    return Side::unknown;
  }
  const pgoutput::Field& tenant = row[*tenant_position_];
  const auto side_of = [&](bool is_listed) {
    return is_listed != scope.is_inverse() ? Side::inside : Side::outside;
  };
  for (std::size_t i = 0; i < table_->bucketings.size(); ++i) {
    const Bucketing& bucketing = table_->bucketings[i];
    if (tenant.kind != pgoutput::Field::Kind::text || tenant.text != bucketing.tenant.text) {
      continue;
    }
    const std::size_t position = bucket_key_positions_[i];
    if (bucketing.path || row[position].kind == pgoutput::Field::Kind::unchanged ||
        (age == Age::before && !std::ranges::contains(key_positions_, position))) {
      return scope.has_part_of(bucketing.tenant) ? Side::unknown : side_of(false);
    }
    const int bucket = compute_bucket(row[position].text, bucketing.buckets);
    return side_of(scope.has(format_bucket_name(bucketing.tenant, bucket).text));
  }
  return side_of(tenant.kind == pgoutput::Field::Kind::text && scope.has(tenant.text));
}

TableReplay::Side TableReplay::classify_old_row(const pgoutput::Change& change,
                                                const Scope& scope) const {
  if (change.inserts) {
    return Side::outside;
  }
  if (change.old_tuple.empty()) {
    return tenant_in_key_ ? classify_row(new_, scope, Age::before) : Side::unknown;
  }
  // Outside the replica identity, NULL only says that the stream left the value out.
  const bool known = tenant_in_key_ || (tenant_position_ && old_[*tenant_position_].kind ==
                                                                pgoutput::Field::Kind::text);
  return known ? classify_row(old_, scope, Age::before) : Side::unknown;
}

std::string TableReplay::pack_key(const pgoutput::Fields& row) {
  for (const pgoutput::Field& field : select_fields(row, key_positions_)) {
    if (field.kind != pgoutput::Field::Kind::text &&
        (field.kind == pgoutput::Field::Kind::unchanged || !table_->key.empty())) {
      throw ResyncRequired(fmt::format("a change to {} came without the row's replica identity",
                                       table_->name.display()));
    }
  }
  return pgoutput::pack(key_);
}

}  // namespace pgreshard
