# frozen_string_literal: true

require "digest"

module Pgreshard
  # The names of the shards that serve a tenant's reads and writes.
  Route = Struct.new(:read, :write, :epoch) do
    def without_flip = Route.new(write, write, epoch).freeze
  end

  # The routes' names by the hash of a split tenant's key. A redirect gives one name, but neither
  # the bucket count nor the key's type.
  class Split
    HASH_VALUE_COUNT = 256

    def self.build(tenant, bucket_count, key_type)
      new(Array.new(HASH_VALUE_COUNT) { -"#{tenant}##{_1 % bucket_count}" }, key_type)
    end

    def initialize(names = [], key_type = nil)
      @names = names
      @key_type = key_type
    end

    def [](key) = @names[hash_key(key)]

    def []=(key, name)
      @names[hash_key(key)] = name
    end

    private

    def hash_key(key) = Digest::SHA256.digest(normalize_key(key)).getbyte(0)

    # As PostgreSQL prints it. The shard reports an invalid key.
    def normalize_key(key)
      case @key_type
      when "bigint" then Integer(key, 10, exception: false).to_s
      when "uuid" then key.downcase.delete("{}-").unpack("a8a4a4a4a*").join("-")
      else key
      end
    end
  end

  # The known routes of tenants and of buckets such as "42#25". No update lowers an epoch.
  class RouteCache
    attr_accessor :home

    def initialize(home)
      @home = home
      @mutex = Mutex.new
      # A route back to home stays here: its epoch is what rejects a late, older update.
      @routes = {}
      @splits = {}
    end

    def get_route(target)
      @mutex.synchronize do
        bucket = target.key && @splits[target.tenant]&.[](target.key)
        @routes[bucket] || @routes[target.tenant] || Route.new(@home, @home, 0)
      end
    end

    def list_shards
      @mutex.synchronize { @routes.each_value.map(&:write).uniq } | [@home]
    end

    # Applies a route from the directory. A flip keeps the epoch, so an equal epoch is applied.
    def apply_route(name, route)
      @mutex.synchronize { store_unless_older(name, route) }
    end

    # Each group has a read shard, a write shard, and parallel arrays of names and epochs. They omit
    # a tenant at epoch 0 whose flip has ended.
    def load_routes(groups)
      @mutex.synchronize do
        @routes.transform_values! { |route| route.read == route.write ? route : route.without_flip }
        groups.each do |read, write, names, epochs|
          names.each_with_index do |name, index|
            store_unless_older(name, Route.new(read, write, epochs[index]).freeze)
          end
        end
      end
    end

    # Applies the redirect with which `refusing_shard` answered a pin of `target`.
    def apply_redirect(target, refusing_shard, name, route)
      @mutex.synchronize do
        cached = @routes[name]
        if cached.nil? || route.epoch > cached.epoch
          @routes[name] = route
        elsif cached.read == refusing_shard
          @routes[name] = cached.without_flip # the expiry of a flip has no notification
        end
        store_bucket_name(target, name) if target.key
      end
    end

    # Each row has a tenant, its bucket count and the type of its key.
    def replace_splits(rows)
      splits = rows.to_h { |row| [row.first, Split.build(*row)] }
      @mutex.synchronize { @splits = splits }
    end

    private

    def store_unless_older(name, route)
      cached = @routes[name]
      @routes[name] = route if cached.nil? || route.epoch >= cached.epoch
    end

    # After a merge, `name` is the tenant itself.
    def store_bucket_name(target, name)
      return if name == target.tenant && !@splits.key?(name)

      (@splits[target.tenant] ||= Split.new)[target.key] = name
    end
  end
end
