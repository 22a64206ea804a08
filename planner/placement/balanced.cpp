#include <algorithm>
#include <limits>
#include <set>

#include "planner/placement/placement_rule.hpp"

namespace pgreshard {
namespace {

constexpr double kMaxShardFraction = 0.75;
// Sizes are estimates, so a fleet within this tolerance of balance is not changed.
constexpr double kBalanceTolerance = 0.05;
constexpr double kWorthLevelling = 0.01;
// A move must lower the fuller of its two shards by this share of what it moves.
constexpr double kMinGain = 0.1;

// A group's load is its fraction of all bytes plus its fraction of all writes. Starting from the
// current placement, this first moves the groups that must leave their shard, and then those that
// reduce the difference between two shards.
class Balancer {
 public:
  explicit Balancer(const PlacementTask& task)
      : task_(task), assignment_(task.tenant_groups.size()) {
    double bytes = 0;
    double writes = 0;
    for (const TenantGroup& tenant_group : task.tenant_groups) {
      bytes += std::max(tenant_group.bytes, 1.0);
      writes += tenant_group.writes;
    }
    load_of_byte_ = 1 / std::max(bytes, 1.0);
    for (const ShardCapacity& shard : task.shards) {
      bins_.push_back({shard.weight, shard.capacity ? static_cast<double>(*shard.capacity)
                                                    : std::numeric_limits<double>::infinity()});
    }
    for (std::size_t i = 0; i < task.tenant_groups.size(); ++i) {
      const TenantGroup& tenant_group = task.tenant_groups[i];
      const Item item{std::max(tenant_group.bytes, 1.0) * load_of_byte_ +
                          (writes > 0 ? tenant_group.writes / writes : 0),
                      i};
      if (tenant_group.shard && (tenant_group.fixed || bins_[*tenant_group.shard].weight > 0)) {
        put(item, bins_[*tenant_group.shard]);
      } else {
        homeless_.push_back(item);
      }
      if (!tenant_group.fixed || get_bin(item).weight > 0) {
        by_load_.push_back(item);
      }
    }
    std::sort(by_load_.rbegin(), by_load_.rend());
  }

  Assignment run() {
    set_giants_apart();
    evict_over_capacity();
    assign_unassigned();
    if (!is_even()) {
      while (rebalance_once()) {
      }
    }
    return assignment_;
  }

 private:
  using Item = std::pair<double, std::size_t>;  // its load, and the index of its group

  struct Bin {
    double weight = 0;
    double capacity = 0;
    double bytes = 0;
    double load = 0;
    std::set<Item> movable;
    bool has_fixed = false;
    bool has_giant = false;

    [[nodiscard]] double room() const { return capacity - bytes; }
    [[nodiscard]] bool is_shared() const { return weight > 0 && !has_giant; }
    [[nodiscard]] double level() const { return load / weight; }
  };

  [[nodiscard]] const TenantGroup& get_group(Item item) const {
    return task_.tenant_groups[item.second];
  }
  Bin& get_bin(Item item) { return bins_[assignment_[item.second]]; }
  [[nodiscard]] bool fits(Item item, const Bin& bin) const {
    return get_group(item).bytes <= bin.room();
  }

  void put(Item item, Bin& bin) {
    assignment_[item.second] = static_cast<std::size_t>(&bin - bins_.data());
    bin.load += item.first;
    bin.bytes += get_group(item).bytes;
    if (get_group(item).fixed) {
      bin.has_fixed = true;
    } else {
      bin.movable.insert(item);
    }
  }

  void take(Item item, Bin& bin) {
    bin.load -= item.first;
    bin.bytes -= get_group(item).bytes;
    bin.movable.erase(item);
  }

  void evict(Item item, Bin& bin) {
    take(item, bin);
    homeless_.push_back(item);
  }

  // The emptiest first.
  std::vector<Bin*> list_shared_bins() {
    std::vector<Bin*> bins;
    for (Bin& bin : bins_) {
      if (bin.is_shared()) {
        bins.push_back(&bin);
      }
    }
    std::stable_sort(bins.begin(), bins.end(), [](const Bin* left, const Bin* right) {
      return left->level() < right->level();
    });
    return bins;
  }

  double compute_mean_load() {
    double load = 0;
    double weight = 0;
    for (const Item& item : homeless_) {
      load += item.first;
    }
    for (const Bin* bin : list_shared_bins()) {
      load += bin->load;
      weight += bin->weight;
    }
    return load / weight;
  }

  void set_giants_apart() {
    for (const Item& item : by_load_) {
      Bin* own = list_shared_bins().size() > 1 ? choose_bin_for_oversized(item) : nullptr;
      if (own == nullptr) {
        return;
      }
      if (!get_group(item).fixed) {
        if (std::erase(homeless_, item) == 0) {
          take(item, get_bin(item));
        }
        while (!own->movable.empty()) {
          evict(*own->movable.begin(), *own);
        }
        put(item, *own);
      }
      own->has_giant = true;
    }
  }

  // Among the shards that the group would mostly fill, the one that needs the fewest moves; null if
  // none.
  Bin* choose_bin_for_oversized(Item item) {
    const TenantGroup& tenant_group = get_group(item);
    const double mean = compute_mean_load();
    double heaviest = 0;
    for (const Bin* bin : list_shared_bins()) {
      heaviest = std::max(heaviest, bin->weight);
    }
    Bin* best = nullptr;
    double least = std::numeric_limits<double>::infinity();
    for (Bin* bin : list_shared_bins()) {
      const bool is_there =
          tenant_group.fixed ? bin == &get_bin(item) : bin->movable.contains(item);
      const double filled = item.first / (mean * bin->weight);
      const double moved = is_there ? bin->load - item.first : bin->load + item.first;
      const bool suits = filled >= kMaxShardFraction && tenant_group.bytes <= bin->capacity &&
                         (filled <= 1 + kBalanceTolerance || bin->weight == heaviest);
      const bool is_available = is_there || (!tenant_group.fixed && !bin->has_fixed);
      if (suits && is_available && moved < least &&
          get_free_capacity_elsewhere(*bin) + tenant_group.bytes >= 0) {
        least = moved;
        best = bin;
      }
    }
    return best;
  }

  // The free capacity of the other shared shards if they held all other groups.
  double get_free_capacity_elsewhere(const Bin& emptied) {
    double room = 0;
    for (const Bin* bin : list_shared_bins()) {
      room += bin == &emptied ? -bin->bytes : bin->room();
    }
    for (const Item& item : homeless_) {
      room -= get_group(item).bytes;
    }
    return room;
  }

  // The largest group of at most this load, or else the smallest.
  static Item nearest(const Bin& bin, double load) {
    const auto larger = bin.movable.upper_bound({load, std::numeric_limits<std::size_t>::max()});
    return *(larger == bin.movable.begin() ? larger : std::prev(larger));
  }

  void evict_over_capacity() {
    for (Bin& bin : bins_) {
      while (bin.room() < 0 && !bin.movable.empty()) {
        evict(nearest(bin, -bin.room() * load_of_byte_), bin);
      }
    }
  }

  // A group that fits on no shard stays on its current one, if that is allowed.
  void assign_unassigned() {
    std::sort(homeless_.rbegin(), homeless_.rend());
    for (const Item& item : std::exchange(homeless_, {})) {
      const auto rank = [&](const Bin& bin) {
        const bool is_there =
            get_group(item).shard == static_cast<std::size_t>(&bin - bins_.data());
        return std::tuple(bin.weight == 0, !fits(item, bin), !fits(item, bin) && !is_there,
                          bin.has_giant, bin.weight > 0 ? (bin.load + item.first) / bin.weight : 0);
      };
      put(item, *std::ranges::min_element(bins_, {}, rank));
    }
  }

  bool is_even() {
    const std::vector<Bin*> bins = list_shared_bins();
    return bins.back()->level() <= compute_mean_load() * (1 + kBalanceTolerance) &&
           bins.front()->level() >= compute_mean_load() * (1 - 2 * kBalanceTolerance);
  }

  bool rebalance_once() {
    const std::vector<Bin*> bins = list_shared_bins();
    const double mean = compute_mean_load();
    for (auto from = bins.rbegin();
         from != bins.rend() && (*from)->level() > mean * (1 + kWorthLevelling); ++from) {
      for (Bin* to : bins) {
        if (to->level() * (1 + kWorthLevelling) < (*from)->level() &&
            transfer_one(**from, *to, mean)) {
          return true;
        }
      }
    }
    return false;
  }

  bool transfer_one(Bin& from, Bin& to, double mean) {
    if (from.movable.empty()) {
      return false;
    }
    const double pair_level = (from.load + to.load) / (from.weight + to.weight);
    const double expected = std::min(from.load - std::max(mean, pair_level) * from.weight,
                                     pair_level * to.weight - to.load);
    Item item = nearest(from, expected);
    if (!fits(item, to)) {
      item = nearest(from, std::min(expected, to.room() * load_of_byte_));
    }
    if (!fits(item, to) ||
        (to.load + item.first) / to.weight > (from.load - item.first * kMinGain) / from.weight) {
      return false;
    }
    take(item, from);
    put(item, to);
    return true;
  }

  const PlacementTask& task_;
  Assignment assignment_;
  std::vector<Bin> bins_;
  std::vector<Item> by_load_;  // the heaviest first, without those that stay on a closed shard
  std::vector<Item> homeless_;
  double load_of_byte_ = 0;
};

const RegisterRule kBalancedRule("balanced",
                                 [](const PlacementTask& task) { return Balancer(task).run(); });

}  // namespace

}  // namespace pgreshard
