#pragma once

#include <map>
#include <optional>
#include <string>

#include "copier/stream_config.hpp"
#include "core/directory/directory.hpp"
#include "core/model/split.hpp"

// Which shard's feed writes each tenant's rows on the mirror, as the mirror stores it
// (operations/sql/mirror1_state.sql). A tenant passes from one feed to nobody, and then to the
// next.
namespace pgreshard {

struct MirrorSource {
  std::string shard;  // empty between two shards
  Epoch epoch;
};
using MirrorSources = std::map<TenantId, MirrorSource>;
using TenantEpochs = std::map<TenantId, Epoch>;

// Makes the sources say what the routes say.
void reset_sources(Directory& directory, Session& mirror);

// One feed's access to the sources. Each change is one transaction, and fails once the feed's lease
// is superseded.
class FeedSources {
 public:
  // Fences the feed's earlier lease holders; and every other feed, if `splits` has changed.
  FeedSources(const StreamConfig& stream_config, std::string home, const Splits& splits);

  [[nodiscard]] const MirrorSources& all() const { return sources_; }
  [[nodiscard]] MirrorSource of(const TenantId& tenant) const;
  [[nodiscard]] bool is_mine(const TenantId& tenant) const {
    return of(tenant).shard == stream_config_.source.name;
  }
  // What other feeds do shows only after this.
  void reload();
  Epoch highest_epoch();

  // Their rows may lack changes, so the next feed must compare them.
  void abandon(const TenantEpochs& tenants);
  // Their rows have every change, except for this feed's stale keys, which go with them.
  void release_complete(const TenantEpochs& tenants);
  // They stay, under a new route.
  void keep(const TenantEpochs& tenants);
  // Each takes and returns the `tenants` that no feed has. take_over() takes only those that
  // another feed released complete; adopt() lists them as arrivals, which need a repair.
  Tenants take_over(const TenantEpochs& tenants);
  Tenants adopt(const TenantEpochs& tenants);
  // Takes `tenants` from feeds that have not released them, unless such a feed is writing.
  void evict(const TenantEpochs& tenants);

  // Adopted, and not yet repaired.
  std::optional<Tenants> arrivals();
  void clear_arrivals();

 private:
  Tenants change(const TenantEpochs& tenants, const std::string& statements);
  void store(const TenantEpochs& tenants, const std::string& shard, const std::string& handed_by,
             const std::string& also = {});

  StreamConfig stream_config_;
  std::string home_;
  Session mirror_;
  MirrorSources sources_;
};

}  // namespace pgreshard
