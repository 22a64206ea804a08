# frozen_string_literal: true

# The Ruby part of benchmarks/clients.py. Tenant 0 is on home, and tenant 1 has a route.

require "benchmark"
require "etc"
require "json"
require "pgreshard"

SHARDS, QUERY, TRANSACTION_COUNT =
  JSON.parse(ARGV.last).values_at("shards", "query", "transaction_count")

def read_resident_megabytes
  File.read("/proc/self/statm").split[1].to_f * Etc.sysconf(Etc::SC_PAGESIZE) / (2**20)
end

def compare_transactions(run_pinned, run_plain)
  times = Array.new(TRANSACTION_COUNT) { [run_pinned, run_plain].map { Benchmark.realtime(&_1) } }
  %i[pinned_us plain_us].zip(times.transpose.map { _1.sort[_1.size / 2] * 1e6 }).to_h
end

def measure_fleet
  plain = PG.connect(SHARDS["main"])
  megabytes = read_resident_megabytes
  fleet = nil
  seconds = Benchmark.realtime do
    fleet = Pgreshard::Fleet.new(directory: SHARDS["main"], shards: SHARDS)
    sleep 0.002 until fleet.get_route(1).write == "s1"
  end
  { load_ms: seconds * 1e3, cache_mb: read_resident_megabytes - megabytes,
    **compare_transactions(proc { fleet.transaction(0) { |client| client.exec(QUERY) } },
                           proc { plain.transaction { plain.exec(QUERY) } }) }
end

# A model with a pool of its own is not routed, and so is the baseline.
def measure_active_record
  require "pgreshard/active_record"
  pinned, plain = %i[Note PlainNote].map { Object.const_set(_1, Class.new(ActiveRecord::Base)) }
  [ActiveRecord::Base, plain].each { _1.establish_connection(SHARDS["main"]) }
  plain.table_name = "notes"
  adapter = Pgreshard::ActiveRecord
  adapter.configure(directory: SHARDS["main"], home: "main", shards: SHARDS.slice("s1"))
  compare_transactions(proc { adapter.pin_tenant(0) { pinned.find(1) } },
                       proc { plain.transaction { plain.find(1) } })
end

puts JSON.generate(ARGV.first == "pg" ? measure_fleet : measure_active_record)
