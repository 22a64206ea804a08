# frozen_string_literal: true

require_relative "models"

class ActiveRecordTest < AdapterTestCase
  def test_models_use_the_shard_of_the_tenant
    TENANTS.each do |shard, account_id|
      Adapter.pin_tenant(account_id, isolation: :serializable) do
        Note.create!(account_id:, body: "on #{shard}")
        assert_equal "serializable", Note.connection.select_value("SHOW transaction_isolation")
        assert_equal "directory", ExternalRecord.connection.select_value(SELECT_SHARD)
      end
      assert_equal ["on #{shard}"], find_notes(shard, "^on ")
    end
  end

  def test_a_tenant_table_needs_a_pin
    relation, connection = Adapter.pin_tenant(2) { [Note.where(account_id: 2), Note.connection] }
    [-> { relation.to_a }, -> { connection.select_all("SELECT * FROM notes") },
     -> { Note.create!(account_id: 1) }, -> { Note.delete_all },
     -> { Note.insert_all([{ account_id: 1 }]) }, -> { User.joins(:memberships).count },
     -> { Note.connection.execute("update Public.NOTES set body = ''") },
     -> { Adapter.reference_transaction { Note.count } }].each do |query|
      assert_raises(Pgreshard::NoTenantError, &query)
    end
    assert_nil User.find_by("email = 'FROM notes'")
    assert_nil Note.new.body
  end

  def test_a_stale_route_is_redirected_before_the_block_runs
    configure_adapter(directory: URLS["directory"].sub("directory", "missing"))
    capture_io do
      assert_equal "main", Adapter.pin_tenant(3) { select_shard }
      run_pgreshard("move", "3", "--to", "s1")
      shards = []
      Adapter.pin_tenant(3) { shards << select_shard }
      assert_equal ["s1"], shards
    end
  end

  def test_writes_at_each_isolation_level_survive_a_move_and_a_rollback
    is_moving = true
    writers = %i[read_committed repeatable_read].map do |isolation|
      Thread.new do
        bodies = []
        while is_moving
          Adapter.pin_tenant(4, isolation:) do
            Note.create!(account_id: 4, body: (bodies << "live #{isolation} #{bodies.size}").last)
          end
          sleep 0.005
        end
        bodies
      end
    end
    begin
      run_pgreshard("move", "4", "--to", "s1")
      note_count = find_notes("s1", "^live").size
      wait_until("a write on s1") { find_notes("s1", "^live").size > note_count }
      run_pgreshard("rollback", "4")
    ensure
      is_moving = false
    end
    assert_equal writers.flat_map(&:value).sort, find_notes("main", "^live").sort
  end

  def test_nested_transactions_roll_back_by_themselves
    Adapter.pin_tenant(2) do
      Note.transaction do
        Note.create!(account_id: 2, body: "nested undone")
        raise ActiveRecord::Rollback
      end
      assert_raises(ActiveRecord::StatementInvalid) { Note.create!(account_id: 2, body: "invalid") }
      Adapter.pin_tenant("2") { Note.create!(account_id: 2, body: "nested kept") }
    end
    assert_equal ["nested kept"], find_notes("s1", "^nested")
  end

  def test_a_failed_transaction_is_reported
    assert_raises(Pgreshard::TransactionError) do
      Adapter.pin_tenant(2) do
        assert_raises(ActiveRecord::StatementInvalid) { Note.update_all(body: "invalid") }
      end
    end
  end

  def test_the_tenant_cannot_change_inside_a_transaction
    assert_raises(Pgreshard::TransactionError) do
      Adapter.pin_tenant(2) do
        Adapter.pin_tenant(1) do
          flunk
        end
      end
    end
    assert_raises(Pgreshard::TransactionError) do
      User.transaction do
        Adapter.pin_tenant(2) do
          flunk
        end
      end
    end
  end

  def test_commit_callbacks_run_after_the_commit_and_can_use_the_tenant
    on_commit = lambda do
      assert_equal ["callback 1"], find_notes("s1", "^callback")
      Note.create!(account_id: 2, body: "callback #{Note.where(body: 'callback 1').count + 1}")
    end
    Adapter.pin_tenant(2) { Note.create!(account_id: 2, body: "callback 1", on_commit:) }
    assert_equal ["callback 1", "callback 2"], find_notes("s1", "^callback")
  end

  def test_touch_runs_before_the_commit
    note = Adapter.pin_tenant(2) { Note.find_by!(account_id: 2, body: "seed") }
    Adapter.pin_tenant(2) { Comment.create!(account_id: 2, note:) }
    assert_equal ["t"], fetch_column("s1", <<~SQL)
      SELECT updated_at IS NOT NULL FROM notes WHERE id = #{note.id}
    SQL
  end

  def test_with_tenant_lets_the_tenant_move_between_transactions
    Adapter.with_tenant(5) do
      note = Note.create!(account_id: 5, body: "job before")
      run_pgreshard("move", "5", "--to", "s1")
      note.update!(body: "job after")
      assert Note.exists?(body: "job after")
    end
    assert_equal ["job after"], find_notes("s1", "^job")
  end

  def test_a_dead_connection_is_replaced_before_the_block_runs
    backend = Adapter.pin_tenant(2) { Note.connection.select_value("SELECT pg_backend_pid()") }
    fetch_column("s1", "SELECT pg_terminate_backend(#{backend}, #{TIMEOUT * 1000})")
    assert_equal "s1", Adapter.pin_tenant(2) { select_shard }
  end

  def test_an_unreachable_shard_is_a_pin_timeout
    configure_adapter(shards: { s1: URLS["s1"].sub(%r{/s1\z}, "/missing") }, timeout: 0.2)
    assert_raises(Pgreshard::PinTimeoutError) { Adapter.pin_tenant(2) { flunk } }
  end

  def test_a_forked_child_has_connections_of_its_own
    select_backend = lambda {
      Adapter.pin_tenant(2) do
        Note.connection.select_value("SELECT pg_backend_pid()")
      end
    }
    parent_backend = select_backend.call
    refute_equal parent_backend, run_in_child(&select_backend)
    assert_equal parent_backend, select_backend.call
  end

  def test_a_single_database_needs_no_pin
    Adapter.use_single_database
    assert_equal "main", Adapter.pin_tenant(2) { select_shard }
    assert Note.exists?
  end
end
