# frozen_string_literal: true

require_relative "test_helper"

class RouteCacheTest < Minitest::Test
  SHARDS = %w[main s1 s2].freeze
  TENANTS = %w[1 2 3].freeze
  MAX_EPOCH = 5

  def test_late_repeated_and_reordered_updates_never_lower_an_epoch
    200.times do |seed|
      random = Random.new(seed)
      cache = Pgreshard::RouteCache.new("main")
      owners = TENANTS.to_h { [_1, ["main", *Array.new(MAX_EPOCH) { SHARDS.sample(random:) }]] }
      max_epochs = TENANTS.to_h { [_1, 0] }
      30.times do
        tenant = TENANTS.sample(random:)
        epoch = random.rand(0..MAX_EPOCH)
        apply_random_update(cache, random, tenant, owners[tenant][epoch], epoch)
        max_epochs[tenant] = [max_epochs[tenant], epoch].max
        assert_equal max_epochs.map { |name, max| [owners[name][max], max] },
                     TENANTS.map { get_route(cache, _1).to_a.drop(1) }, "seed #{seed}"
      end
    end
  end

  def test_a_refusal_or_a_reload_ends_a_flip
    cache = Pgreshard::RouteCache.new("main")
    TENANTS.each { cache.apply_route(_1, Pgreshard::Route.new("s1", "main", 0)) }
    cache.apply_redirect(make_target("1"), "s1", "1", Pgreshard::Route.new("main", "main", 0))
    assert_equal(%w[main s1 s1], TENANTS.map { get_route(cache, _1).read })
    cache.load_routes([["s2", "main", ["3"], [0]]])
    assert_equal(%w[main main s2], TENANTS.map { get_route(cache, _1).read })
  end

  # docs/splitting.md gives the first two buckets, and PostgreSQL computes the third.
  def test_keys_are_hashed_as_postgresql_prints_them
    uuid = "{A0EEBC99-9C0B4EF8-BB6D6BB9-BD380A11}"
    sql = "SELECT get_byte(sha256('#{uuid}'::uuid::text::bytea), 0) % 32"
    uuid_bucket = Object.new.extend(FleetHelpers).fetch_column("main", sql).first
    cases = [["bigint", "007", 25], ["text", "é", 10], ["uuid", uuid, uuid_bucket]]
    cases.each do |type, key, bucket|
      cache = Pgreshard::RouteCache.new("main")
      cache.replace_splits([["1", 32, type]])
      cache.apply_route("1##{bucket}", Pgreshard::Route.new("s1", "s1", 1))
      assert_equal "s1", cache.get_route(make_target("1", key)).write, type
    end
  end

  private

  def make_target(tenant, key = nil) = Pgreshard::Target.build(tenant, key)

  def get_route(cache, tenant) = cache.get_route(make_target(tenant))

  def apply_random_update(cache, random, tenant, owner, epoch)
    route = Pgreshard::Route.new(SHARDS.sample(random:), owner, epoch)
    case random.rand(3)
    when 0 then cache.apply_route(tenant, route)
    when 1 then cache.load_routes([[route.read, owner, [tenant], [epoch]]])
    else cache.apply_redirect(make_target(tenant), route.read, tenant, route.without_flip)
    end
  end
end
