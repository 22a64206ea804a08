# frozen_string_literal: true

require_relative "test_helper"

# What the conformance suite cannot express.
class FleetTest < Minitest::Test
  include FleetHelpers

  def setup = @fleet = create_fleet

  def teardown = @fleet.close

  def test_a_forked_child_neither_uses_nor_closes_the_connections_of_its_parent
    @fleet.transaction(2) do |connection|
      parent_backend = connection.backend_pid
      run_in_child { "exits with no use of the library" }
      child_backend, shard = run_in_child do
        wait_until("the child's own listener") { @fleet.get_route(2).write == "s1" }
        @fleet.transaction(2) { |child, name| [child.backend_pid, name] }
      end
      assert_equal "s1", shard
      refute_equal parent_backend, child_backend
      assert_equal "s1", connection.exec(SELECT_SHARD).getvalue(0, 0)
    end
  end

  def test_threads_share_a_pool_of_one_connection
    threads = Array.new(8) do
      Thread.new do
        Array.new(10) { @fleet.transaction(2) { _1.exec("SELECT txid_current()").getvalue(0, 0) } }
      end
    end
    assert_equal 80, threads.flat_map(&:value).uniq.size
  end

  def test_a_block_that_does_not_end_normally_commits_nothing
    [->(_) { throw :exit }, ->(connection) { connection.exec("ROLLBACK") },
     ->(connection) { assert_raises(PG::DivisionByZero) { connection.exec("SELECT 1 / 0") } }]
      .each do |last_step|
      assert_raises(Pgreshard::TransactionError) do
        catch(:exit) { @fleet.transaction(2) { last_step.call(insert_note(_1, "uncommitted")) } }
      end
    end
    assert_empty fetch_column("s1", "SELECT id FROM notes WHERE body = 'uncommitted'")
  end

  def test_a_nested_connection_transaction_is_a_savepoint
    @fleet.transaction(2) do |connection|
      connection.transaction { insert_note(connection, "savepoint released") }
      assert_raises(KeyError) do
        connection.transaction do
          insert_note(connection, "savepoint undone").then do
            raise KeyError
          end
        end
      end
    end
    assert_equal ["savepoint released"],
                 fetch_column("s1", "SELECT body FROM notes WHERE body ~ '^savepoint'")
  end

  def test_a_reference_transaction_does_not_wait_forever_for_the_enclosing_one
    @fleet.close
    @fleet = create_fleet(reference_timeout: 0.05)
    @fleet.transaction(1) do |connection|
      connection.exec("SELECT pg_advisory_xact_lock(1)")
      assert_raises(PG::LockNotAvailable) do
        @fleet.reference_transaction { _1.exec("SELECT pg_advisory_xact_lock(1)") }
      end
    end
  end

  def test_a_read_goes_to_the_owner_if_the_destination_of_its_flip_is_down
    @fleet.close
    # This directory has no server's socket.
    @fleet = create_fleet(shards: { **URLS.slice("main", "s1"), "down" => { host: __dir__ } })
    flip = JSON.generate(tenant: "1", read: "down", write: "main", epoch: 0)
    wait_until("the flip") do
      fetch_column("directory", "SELECT pg_notify('pgreshard_routes', '#{flip}')")
      @fleet.get_route(1).read == "down"
    end
    assert_equal "main", @fleet.read(1) { _1.exec(SELECT_SHARD).getvalue(0, 0) }
  end

  # In this process, the check of the RBS signatures would reject them first.
  def test_arguments_of_the_wrong_type_are_rejected
    output, = Open3.capture2("ruby", "-r", "pgreshard", "-e", <<~RUBY, URLS["main"])
      fleet = Pgreshard::Fleet.new(directory: ARGV[0], shards: { main: ARGV[0] })
      [[nil], [1.5], [Object.new], [1, "none"]].each do |tenant, isolation|
        fleet.transaction(tenant, isolation:) { puts "called" }
      rescue ArgumentError
        puts "rejected"
      end
    RUBY
    assert_equal ["rejected"] * 4, output.split
  end

  def test_invalid_arguments_are_rejected
    ["a\0b", "\xFF"].each do |tenant|
      assert_raises(ArgumentError) { @fleet.transaction(tenant) { flunk } }
    end
    { timeout: 0, reference_timeout: Float::NAN, pool_size: 0, shards: {} }.each do |option, value|
      assert_raises(ArgumentError) { create_fleet(option => value) }
    end
    assert_raises(Pgreshard::UnknownShardError) { create_fleet(home: "s9") }
  end

  private

  def create_fleet(**options)
    Pgreshard::Fleet.new(directory: URLS["directory"], shards: URLS.slice("main", "s1"),
                         timeout: TIMEOUT, pool_size: 1, **options)
  end

  def insert_note(connection, body)
    connection.tap { _1.exec_params("INSERT INTO notes (account_id, body) VALUES (2, $1)", [body]) }
  end
end
